"""Thirty devices retry their clouds and DNS for two hours, and nothing answers."""

from support.wire import SYN, outside


def write(wire):
    for number in range(30):
        device, cloud = f"192.168.1.{100 + number}", (outside(number * 211), 443)
        for time in range(number, 7200, 10 + number):
            client = device, wire.fresh_port()
            for delay in (0, 1, 3, 7):
                wire.tcp(time + delay, client, cloud, SYN, seq=time)
            wire.udp(time, (device, wire.fresh_port()), ("203.0.113.53", 53), 40)
