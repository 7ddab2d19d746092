"""A master reads one controller ten times a second, on a new connection each time."""


def write(wire):
    for turn in range(3000):
        wire.connect(turn / 10, "10.0.0.1", ("10.0.0.101", 502), rtt=0.001).talk(12, -29).close()
