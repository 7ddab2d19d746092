"""Three hundred queries a second to a thousand name servers; some are lost."""

from support.wire import outside


def write(wire):
    for number in range(9000):
        asker = "192.168.1.53", wire.random.randrange(1024, 65536)
        server = outside(wire.random.randrange(1000) * 101), 53
        wire.udp(number / 300, asker, server, wire.random.randint(35, 70))
        if wire.random.random() < 0.97:
            wire.udp(number / 300 + 0.04, server, asker, wire.random.randint(80, 700))
