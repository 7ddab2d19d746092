"""Two hundred requests, each given one more header every 15 s."""


def write(wire):
    for number in range(200):
        connection = wire.connect(number / 50, "203.0.113.9", ("192.168.1.10", 80)).talk(230)
        connection.talk(*[wire.random.randint(9, 12) for _ in range(6)], wait=15)
