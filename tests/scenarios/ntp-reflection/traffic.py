"""Five hundred time servers answer questions that the victim never asked."""

from support.wire import outside


def write(wire):
    for number in range(10_000):
        reflector = outside(wire.random.randrange(500) * 97)
        wire.udp(number / 5000, (reflector, 123), ("192.168.1.10", 44444), 440)
