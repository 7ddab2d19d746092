"""A device retries a closed port twice a second for an hour."""


def write(wire):
    for number in range(7200):
        wire.probe(number / 2, "192.168.1.30", ("203.0.113.9", 8883))
