"""Two hundred visits a second, from 2,000 clients."""

from support.wire import outside


def write(wire):
    for number in range(4000):
        wire.web_visit(number / 200, outside(wire.random.randrange(2000) * 31), "192.168.1.10")
