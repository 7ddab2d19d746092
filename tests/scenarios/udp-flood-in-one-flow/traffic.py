"""One socket, 5,000 datagrams a second."""


def write(wire):
    for number in range(20_000):
        time = (number + wire.random.random()) / 5000
        wire.udp(time, ("192.168.1.30", 40000), ("203.0.113.9", 80), 512)
