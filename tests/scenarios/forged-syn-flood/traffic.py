"""The victim answers every SYN, and is not blamed for that."""

from support.wire import ACK, SYN


def write(wire):
    wire.syn_flood(0, ("192.168.1.10", 80), answer=SYN | ACK)
