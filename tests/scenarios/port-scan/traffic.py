"""A SYN scan of 1,000 closed ports."""


def write(wire):
    wire.scan(0, "192.168.1.7", "192.168.1.1")
