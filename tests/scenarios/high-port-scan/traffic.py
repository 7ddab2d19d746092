"""A range of high ports, in order."""


def write(wire):
    wire.scan(0, "192.168.1.7", "192.168.1.1", range(30_000, 35_000), rate=2000)
