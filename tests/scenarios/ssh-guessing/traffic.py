"""Four tasks, three guesses on each connection."""


def write(wire):
    for task in range(4):
        time = task / 10
        for _ in range(15):
            connection = wire.connect(time, "192.168.1.7", ("192.168.1.10", 22), rtt=0.001)
            connection.talk(-41, 23, -1080, 900, 48, -500, 16, 44, -44, 68, -52)
            for _ in range(3):
                connection.talk(84).talk(-52, wait=2)
            time = connection.close() + 0.05
