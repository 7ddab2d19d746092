"""Whole connections with the same request, 300 a second."""


def write(wire):
    for number in range(2000):
        connection = wire.connect(number / 300, "203.0.113.9", ("192.168.1.10", 80))
        connection.talk(350, -1200).close()
