"""One address makes a hundred connections a second."""

from support.wire import outside


def write(wire):
    for number in range(3000):
        server = outside(int(wire.random.paretovariate(0.5)) % 400 * 211)
        wire.web_visit(number / 100, "192.168.1.2", server)
