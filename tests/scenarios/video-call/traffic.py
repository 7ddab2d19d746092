"""Two minutes of video both ways."""


def write(wire):
    near, far = ("192.168.1.20", 50000), ("203.0.113.9", 3478)
    for number in range(30_000):
        wire.udp(number / 250, near, far, wire.random.randint(200, 1200))
        wire.udp(number / 250 + 0.002, far, near, wire.random.randint(200, 1200))
