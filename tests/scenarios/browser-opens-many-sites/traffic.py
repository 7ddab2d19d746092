"""A restored session: 150 sites in three seconds, each looked up first."""

from support.wire import outside


def write(wire):
    for number in range(150):
        asker, resolver = ("192.168.1.20", wire.fresh_port()), ("192.168.1.1", 53)
        wire.udp(number / 50, asker, resolver, wire.random.randint(30, 60))
        wire.udp(number / 50 + 0.01, resolver, asker, wire.random.randint(60, 200))
        for _ in range(wire.random.randint(1, 4)):
            wire.web_visit(number / 50 + 0.02, "192.168.1.20", outside(number * 211))
