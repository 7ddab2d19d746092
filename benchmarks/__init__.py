"""Speed and memory, as whole processes, beside NFStream, nfpcapd and tcpdump."""
