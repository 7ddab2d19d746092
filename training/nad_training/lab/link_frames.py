"""Whole frames of ARP, neighbour discovery, DHCP and DNS, which the packet table cannot hold."""

import struct
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

EVERYONE = b"\xff" * 6
NO_ADDRESS, ALL_ADDRESSES = IPv4Address(0), IPv4Address("255.255.255.255")
ALL_NODES = IPv6Address("ff02::1")
DISCOVER, OFFER, REQUEST, ACK = 1, 2, 3, 5


class Station(NamedTuple):
    mac: bytes
    ipv4: IPv4Address
    name: str = ""

    @property
    def ipv6(self) -> IPv6Address:
        return IPv6Address(b"\xfe\x80" + bytes(10) + self.ipv4.packed)


def arp_request(asker: Station, target: IPv4Address, receiver: bytes = EVERYONE) -> bytes:
    return _arp(1, asker, Station(bytes(6), target), receiver)


def arp_reply(sender: Station, told: Station) -> bytes:
    return _arp(2, sender, told, told.mac)


def _arp(operation: int, sender: Station, target: Station, receiver: bytes) -> bytes:
    header = struct.pack(">HHHBBH", 0x806, 1, 0x800, 6, 4, operation)
    ends = sender.mac + sender.ipv4.packed + target.mac + target.ipv4.packed
    return receiver + sender.mac + header + ends


def neighbour_solicitation(asker: Station, target: IPv6Address) -> bytes:
    group = IPv6Address(IPv6Address("ff02::1:ff00:0").packed[:13] + target.packed[13:])
    return _icmpv6(asker, group, 135, bytes(4) + target.packed + b"\1\1" + asker.mac)


def neighbour_advertisement(sender: Station, told: Station | None = None) -> bytes:
    body = b"\x60\0\0\0" if told else b"\x20\0\0\0"  # solicited or not; override
    body += sender.ipv6.packed + b"\2\1" + sender.mac
    return _icmpv6(sender, told or ALL_NODES, 136, body)


def router_advertisement(router: Station, prefix: str, lifetime: int = 1800) -> bytes:
    option = struct.pack(">4B3I", 3, 4, 64, 0xC0, 86_400, 14_400, 0) + IPv6Address(prefix).packed
    body = struct.pack(">BBH8x", 64, 0, lifetime) + b"\1\1" + router.mac + option
    return _icmpv6(router, ALL_NODES, 134, body)


def _icmpv6(sender: Station, receiver: Station | IPv6Address, sort: int, body: bytes) -> bytes:
    if isinstance(receiver, Station):
        mac, destination = receiver.mac, receiver.ipv6
    else:
        mac, destination = b"\x33\x33" + receiver.packed[12:], receiver
    ends, size = sender.ipv6.packed + destination.packed, 4 + len(body)
    checksum = _checksum(ends + struct.pack(">HHBB", size, 58, sort, 0) + body)
    header = struct.pack(">HIHBB", 0x86DD, 6 << 28, size, 58, 255)
    return mac + sender.mac + header + ends + bytes([sort, 0]) + checksum + body


def dhcp_request(client: Station, sort: int, sender: bytes | None = None) -> bytes:
    options = {53: bytes([sort]), 12: client.name.encode(), 55: bytes([1, 3, 6])}
    message = struct.pack(">HH", 68, 67), _bootp(1, client.mac, NO_ADDRESS, options)
    return _udp(Station(sender or client.mac, NO_ADDRESS), *message)


def dhcp_reply(server: Station, client: Station, sort: int, router: Station) -> bytes:
    options = {53: bytes([sort]), 54: server.ipv4.packed, 51: (86_400).to_bytes(4)}
    options |= {1: b"\xff\xff\0\0", 3: router.ipv4.packed, 6: router.ipv4.packed}
    return _udp(server, struct.pack(">HH", 67, 68), _bootp(2, client.mac, client.ipv4, options))


def _bootp(operation: int, mac: bytes, given: IPv4Address, options: dict[int, bytes]) -> bytes:
    fixed = struct.pack(">4B4s4x4x4s8x16s192x", operation, 1, 6, 0, mac[2:], given.packed, mac)
    listed = (bytes([code, len(value)]) + value for code, value in options.items() if value)
    return fixed + b"\x63\x82\x53\x63" + b"".join(listed) + b"\xff"


def text_lookup(
    client: Station, server: Station, port: int, name: str, text: bytes
) -> tuple[bytes, bytes]:
    """A question for a TXT record, and its answer."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    question = labels + struct.pack(">BHH", 0, 16, 1)
    answer = struct.pack(">HHHIHB", 0xC00C, 16, 1, 0, len(text) + 1, len(text)) + text
    asked = struct.pack(">6H", port, 0x100, 1, 0, 0, 0) + question
    answered = struct.pack(">6H", port, 0x8180, 1, 1, 0, 0) + question + answer
    return (
        _udp(client, struct.pack(">HH", port, 53), asked, server),
        _udp(server, struct.pack(">HH", 53, port), answered, client),
    )


def _udp(sender: Station, ports: bytes, payload: bytes, receiver: Station | None = None) -> bytes:
    datagram = ports + struct.pack(">HH", 8 + len(payload), 0) + payload
    return ipv4_frame(sender, receiver or Station(EVERYONE, ALL_ADDRESSES), 17, datagram)


def ipv4_frame(sender: Station, receiver: Station, protocol: int, payload: bytes) -> bytes:
    fixed = struct.pack(">HHIBB", 0x4500, 20 + len(payload), 0, 64, protocol)
    ends = sender.ipv4.packed + receiver.ipv4.packed
    return receiver.mac + sender.mac + b"\x08\0" + fixed + _checksum(fixed + ends) + ends + payload


def _checksum(data: bytes) -> bytes:
    return (0xFFFF - int.from_bytes(data) % 0xFFFF).to_bytes(2)
