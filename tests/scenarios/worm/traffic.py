"""A camera looks for telnet across the internet."""

from support.wire import outside


def write(wire):
    for number in range(2000):
        target = outside(wire.random.getrandbits(17)), 23
        wire.probe(number / 50, "192.168.1.30", target, answer=None)
