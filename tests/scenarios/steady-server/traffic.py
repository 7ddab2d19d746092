"""2,100 handshakes of about 20 ms."""


def write(wire):
    for number in range(2100):
        rtt = wire.random.gauss(0.020, 0.002)
        client = f"192.168.1.{wire.random.randrange(1, 40)}"
        connection = wire.connect(number / 5, client, ("192.168.1.200", 443), rtt)
        connection.talk(wire.random.randint(200, 900), -wire.random.randint(300, 4000)).close()
