"""Of three scanners outside, the last finds something open."""

from support.wire import ACK, SYN, outside


def write(wire):
    for number in range(3):
        wire.scan(number * 1000, outside(number + 1), "192.168.1.1", range(1, 2000))
    wire.probe(2002.0001, outside(3), ("192.168.1.1", 8080), answer=SYN | ACK)
