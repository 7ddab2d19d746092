"""Forty hosts are pinged and asked by SNMP every 30 s."""


def write(wire):
    for turn in range(20):
        for number in range(40):
            time, host = 30 * turn + number / 20, f"192.168.1.{100 + number}"
            wire.ping(time, "192.168.1.5", host, answered=True)
            asker = "192.168.1.5", wire.fresh_port()
            wire.udp(time, asker, (host, 161), 45)
            wire.udp(time + 0.002, (host, 161), asker, wire.random.randint(50, 300))
