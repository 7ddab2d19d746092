"""After 1,500 steady handshakes, 600 keep their mean and variance but turn periodic."""

import math


def write(wire):
    for number in range(2100):
        wave = 0.020 + 0.002 * math.sqrt(2) * math.sin(2 * math.pi * number / 8)
        rtt = wire.random.gauss(0.020, 0.002) if number < 1500 else wave
        client = f"192.168.1.{wire.random.randrange(1, 40)}"
        connection = wire.connect(number / 5, client, ("192.168.1.200", 443), rtt)
        connection.talk(wire.random.randint(200, 900), -wire.random.randint(300, 4000)).close()
