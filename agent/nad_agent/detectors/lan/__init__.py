"""Attacks on the local link, found by rules: spoofing, sweeps, rogue servers and starvation."""

LAN = "lan"
