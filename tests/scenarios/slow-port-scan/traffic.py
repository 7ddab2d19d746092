"""One probe every ten seconds."""


def write(wire):
    wire.scan(0, "192.168.1.7", "192.168.1.1", range(20, 120), rate=0.1)
