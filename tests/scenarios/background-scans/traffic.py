"""Twenty scanners on the internet, hours apart, find nothing open."""

from support.wire import outside


def write(wire):
    for number in range(20):
        wire.scan(number * 3600, outside(999 * number + 1), "192.168.1.1", range(1, 200))
