"""The scanner also browses, like a hundred others."""

from support.wire import outside


def write(wire):
    for number in range(3000):
        client = f"192.168.1.{wire.random.randrange(1, 100)}"
        wire.web_visit(number / 50, client, outside(wire.random.randrange(300) * 211))
    wire.scan(30, "192.168.1.7", "192.168.1.200", range(1, 300), rate=30)
