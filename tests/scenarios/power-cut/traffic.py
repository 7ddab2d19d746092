"""Two hundred devices reconnect to one broker within two seconds."""


def write(wire):
    for number in range(200):
        connection = wire.connect(number / 100, f"192.168.1.{number + 20}", ("192.168.1.5", 1883))
        connection.talk(wire.random.randint(30, 60), -4, wire.random.randint(20, 200), -5)
        for _ in range(4):
            connection.talk(2, wait=30).talk(-2)
