"""One socket, 10,000 datagrams of 1,400 bytes a second."""


def write(wire):
    for number in range(40_000):
        time = (number + wire.random.random()) / 10_000
        wire.udp(time, ("192.168.1.30", 40000), ("203.0.113.9", 80), 1400)
