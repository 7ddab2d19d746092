"""Changes in a server's handshake times, by Wigner-SVD."""
