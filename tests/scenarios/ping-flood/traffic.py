"""A thousand echo requests a second, all answered."""


def write(wire):
    for number in range(5000):
        wire.ping(number / 1000, "192.168.1.30", "192.168.1.1", answered=True)
