"""A master reads six controllers twice a second, on a new connection each time."""


def write(wire):
    for turn in range(600):
        for number in range(6):
            controller = f"10.0.0.{101 + number}", 502
            wire.connect(turn / 2, "10.0.0.1", controller, rtt=0.001).talk(12, -29).close()
