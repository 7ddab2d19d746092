"""A plain traffic writer for scenarios. It shares nothing with the lab that trains the models."""

import random
import struct
from functools import cache
from ipaddress import ip_address

from support.captures import START, Frame

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16


@cache
def packed(address):
    return ip_address(address).packed


def outside(number):
    return f"198.{18 + (number >> 16 & 1)}.{number >> 8 & 255}.{number & 255}"


class Wire:
    """Times are seconds. Only headers are kept."""

    def __init__(self, seed=1):
        self.random = random.Random(seed)
        self._frames = []
        self._port = 32768

    def frames(self):
        return sorted(self._frames, key=lambda frame: frame.time)

    def fresh_port(self):
        self._port = 32768 + (self._port + 1) % 28000
        return self._port

    def ip(self, time, hosts, protocol, header, size):
        source, destination = map(packed, hosts)
        length = len(header) + size
        if len(source) == 4:
            ip = struct.pack(">HHHIBBH", 0x800, 0x4500, 20 + length, 0, 64, protocol, 0)
        else:
            ip = struct.pack(">HIHBB", 0x86DD, 6 << 28, length, protocol, 64)
        macs = b"\2\0" + destination[-4:] + b"\2\0" + source[-4:]
        data = macs + ip + source + destination + header
        self._frames.append(Frame(START * 10**6 + round(time * 1e6), data, len(data) + size))

    def tcp(self, time, source, destination, flags, *, seq=0, ack=0, size=0):  # noqa: PLR0913
        ports = source[1], destination[1]
        header = struct.pack(">HHIIBBHI", *ports, seq, ack, 0x50, flags, 64240, 0)
        self.ip(time, (source[0], destination[0]), 6, header, size)

    def udp(self, time, source, destination, size):
        header = struct.pack(">4H", source[1], destination[1], 8 + size, 0)
        self.ip(time, (source[0], destination[0]), 17, header, size)

    def ping(self, time, source, destination, *, answered=False):
        self.ip(time, (source, destination), 1, bytes([8]) + bytes(7), 56)
        if answered:
            self.ip(time + 0.001, (destination, source), 1, bytes(8), 56)

    def probe(self, time, source, target, answer=RST | ACK):
        """A SYN, and the target's answer if it gives one."""
        client, seq = (source, self.fresh_port()), self.random.getrandbits(31)
        self.tcp(time, client, target, SYN, seq=seq)
        if answer:
            self.tcp(time + 0.0005, target, client, answer, seq=7, ack=seq + 1)

    def scan(self, start, source, host, ports=range(1, 1001), rate=500):
        for number, port in enumerate(ports):
            self.probe(start + number / rate, source, (host, port))

    def syn_flood(self, start, target, count=20_000, rate=4000, answer=None):
        for number in range(count):
            source = outside(self.random.getrandbits(17))
            self.probe(start + number / rate, source, target, answer)

    def connect(self, time, client, server, rtt=0.02):
        return Connection(self, time, (client, self.fresh_port()), server, rtt)

    def web_visit(self, time, client, server):
        pick = self.random.randint
        connection = self.connect(time, client, (server, 443), self.random.uniform(0.01, 0.08))
        connection.talk(517, -pick(3000, 5000), 80, pick(200, 900), -pick(300, 20_000))
        connection.close(self.random.uniform(0, 10))


class Connection:
    def __init__(self, wire, time, client, server, rtt):
        self.wire, self.time, self.rtt = wire, time, rtt
        self._ends, self._seq = (client, server), [wire.random.getrandbits(30), 5000]
        self._send(0, SYN, 0)
        self._send(1, SYN | ACK, rtt)
        self._send(0, ACK, 0.0002)

    def talk(self, *messages, wait=0.0, gap=0.0001):
        """Sizes: positive from the client, negative from the server."""
        for message in messages:
            side, size = int(message < 0), abs(message)
            self.time += wait + (self.rtt if side else 0)
            for number, sent in enumerate(range(0, size, 1460)):
                self._send(side, PSH | ACK, gap, min(1460, size - sent))
                if number % 2 or sent + 1460 >= size:
                    self._send(1 - side, ACK, 0.00001)
        return self

    def close(self, wait=0.0):
        self._send(0, FIN | ACK, wait + 0.0002)
        self._send(1, FIN | ACK, self.rtt)
        self._send(0, ACK, 0.0002)
        return self.time

    def _send(self, side, flags, wait, size=0):
        self.time += wait
        numbers = {"seq": self._seq[side], "ack": self._seq[1 - side] * (flags != SYN)}
        ends = self._ends[side], self._ends[1 - side]
        self.wire.tcp(self.time, *ends, flags, size=size, **numbers)
        self._seq[side] += size + bool(flags & (SYN | FIN))
