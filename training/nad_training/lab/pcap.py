"""A packet table as a pcap file: Ethernet, headers only, with the true lengths.

Each layer is built at its greatest width for all packets at once, then cut to each packet's own.
"""

import struct

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nad_training.lab.packets import (
    ICMP,
    ICMPV6,
    IPV4_MAPPED,
    MICROSECONDS,
    PACKET,
    SYN,
    TCP,
    UDP,
    Packets,
    octets,
)

Bytes = NDArray[np.uint8]
Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
BATCH = 8192  # keeps the working arrays in the processor's cache
ETHERNET_BYTES, IP_WIDTH, TRANSPORT_WIDTH = 14, 48, 56
HOP_LIMIT, FRAGMENT_HEADER = 64, 44
MSS, SACK, SCALE, STAMPS = b"\2\4\5\xb4", b"\4\2", b"\1\3\3\7", b"\x08\x0a" + bytes(8)
OPTIONS = {  # by whether the packet is a SYN, and their length
    (True, 4): MSS,
    (True, 8): MSS + b"\1\1" + SACK,
    (True, 12): MSS + SCALE + b"\1\1" + SACK,
    (True, 20): MSS + SACK + STAMPS + SCALE,
    (False, 12): b"\1\1" + STAMPS,
}


def to_pcap(packets: Packets) -> bytes:
    batches = (packets[start : start + BATCH] for start in range(0, len(packets), BATCH))
    return b"".join([FILE_HEADER, *map(_records, batches)])


def _records(packets: Packets) -> bytes:
    count = len(packets)
    ipv4 = np.ascontiguousarray(octets(packets["src"])[:, :12]).view("S12")[:, 0] == IPV4_MAPPED
    transport, transport_bytes = _transport(packets, ipv4)
    carried = transport_bytes + packets["payload"]
    ip, ip_bytes = _ip(packets, ipv4, carried)
    seconds, fraction = np.divmod(packets["time"], MICROSECONDS)
    before = ETHERNET_BYTES + ip_bytes
    # An ICMP error keeps its quote: an IP header and the eight bytes after it.
    kept = transport_bytes + (packets["quoted_proto"] > 0) * (ip_bytes + 8)
    record = _pack(count, "<u4,<u4,<u4,<u4", seconds, fraction, before + kept, before + carried)
    ethertype = _pack(count, ">u2,", np.where(ipv4, 0x0800, 0x86DD))
    link = np.hstack([record, _mac(packets["dst"], ipv4), _mac(packets["src"], ipv4), ethertype])
    used = np.hstack(
        [
            np.ones(link.shape, bool),
            np.tri(IP_WIDTH + 1, IP_WIDTH, -1, bool)[ip_bytes],
            np.tri(TRANSPORT_WIDTH + 1, TRANSPORT_WIDTH, -1, bool)[kept],
        ]
    )
    return bytes(np.hstack([link, ip, transport])[used].data)


def _pack(count: int, layout: str, *columns: ArrayLike) -> Bytes:
    """Like `struct.pack`, for whole columns. Fields past the last column are zero."""
    rows = np.zeros(count, layout)
    for index, column in enumerate(columns):
        rows[f"f{index}"] = column
    return octets(rows)


def _word_sum(data: Bytes) -> Numbers:
    total: Numbers = np.ascontiguousarray(data).view(">u2").sum(axis=1, dtype=np.int64)
    return total


def _checksum(word_sum: Numbers, is_udp: bool = False) -> Bytes:
    """UDP writes a zero as all ones, since zero means no checksum there (RFC 768)."""
    checksum = 0xFFFF - word_sum % 0xFFFF if is_udp else -word_sum % 0xFFFF
    return _pack(len(word_sum), ">u2,", checksum)


def _mac(addresses: Packets, ipv4: Mask) -> Bytes:
    """A local MAC address for each host; groups map as in RFC 1112 and RFC 2464."""
    address = octets(addresses)
    mac = address[:, 10:].copy()
    mac[:, :2] = 2, 0
    group = ipv4 & (address[:, 12] >= 224)
    mac[group, :3] = 1, 0, 0x5E
    mac[group, 3] &= 0x7F
    mac[ipv4 & (address[:, 12] == 255)] = 255
    mac[address[:, 0] == 255, :2] = 0x33
    return mac


def _ip(packets: Packets, ipv4: Mask, carried: Numbers) -> tuple[Bytes, Numbers]:
    count, proto, ident = len(packets), packets["proto"], packets["fragment_id"]
    offset, more = packets["fragment_offset"], packets["more_fragments"].astype(np.uint16)
    src, dst = octets(packets["src"]), octets(packets["dst"])
    fragment = (offset > 0) | (more > 0)
    header = np.zeros((count, IP_WIDTH), np.uint8)
    if ipv4.any():
        fields = 0x4500, 20 + carried, ident, more << 13 | offset >> 3, HOP_LIMIT, proto
        fixed = _pack(count, ">u2,>u2,>u2,>u2,u1,u1,>u2", *fields)
        header[:, :20] = np.hstack([fixed, src[:, 12:], dst[:, 12:]])
        header[:, 10:12] = _checksum(_word_sum(header[:, :20]))
    if not ipv4.all():
        following = np.where(fragment, FRAGMENT_HEADER, proto)
        fixed = _pack(count, ">u4,>u2,u1,u1", 6 << 28, carried + 8 * fragment, following, HOP_LIMIT)
        extension = _pack(count, "u1,u1,>u2,>u4", proto, 0, offset | more, ident)
        header[~ipv4] = np.hstack([fixed, src, dst, extension])[~ipv4]
    return header, np.where(ipv4, 20, 40 + 8 * fragment)


def _transport(packets: Packets, ipv4: Mask) -> tuple[Bytes, Numbers]:
    """Transport headers, with checksums that hold for a payload of zeros."""
    proto = packets["proto"]
    header = np.zeros((len(packets), TRANSPORT_WIDTH), np.uint8)
    size = np.where(proto == TCP, 20 + packets["options"].astype(np.int64), 8)
    length = size + np.maximum(packets["payload"], packets["whole_payload"])
    pseudo = _word_sum(octets(packets["src"])) + _word_sum(octets(packets["dst"])) + proto + length
    for number, checksum_at in (TCP, 16), (UDP, 6), (ICMP, 2), (ICMPV6, 2):
        chosen = np.flatnonzero(proto == number)
        if not len(chosen):
            continue
        rows = packets.take(chosen)
        if number == TCP:
            part = _tcp(rows)
        elif number == UDP:
            part = _pack(len(rows), ">u2,>u2,>u2,>u2", rows["sport"], rows["dport"], length[chosen])
        else:
            part = _icmp(rows, ipv4[chosen])
        total = _word_sum(part) + pseudo[chosen] * (number != ICMP)
        part[:, checksum_at : checksum_at + 2] = _checksum(total, number == UDP)
        header[chosen, : part.shape[1]] = part
    return header, size * (packets["fragment_offset"] == 0)


def _tcp(rows: Packets) -> Bytes:
    numbers = (rows[name] for name in ("sport", "dport", "seq", "ack"))
    fields = *numbers, (20 + rows["options"]) << 2, rows["flags"], rows["window"]
    header = _pack(len(rows), ">u2,>u2,>u4,>u4,u1,u1,>u2,V24", *fields)
    for (syn, size), options in OPTIONS.items():
        chosen = (rows["options"] == size) & ((rows["flags"] & SYN > 0) == syn)
        header[chosen, 20 : 20 + size] = list(options)
    return header


def _icmp(rows: Packets, ipv4: Mask) -> Bytes:
    """The header, and for an error the start of the packet that caused it."""
    error = rows["quoted_proto"] > 0
    header = _pack(
        len(rows), "u1,u1,>u2,>u4,V48", rows["sport"], rows["dport"], 0, rows["seq"] * ~error
    )
    if error.any():
        errors, quoted = rows[error], np.zeros(error.sum(), PACKET)
        quoted["src"], quoted["seq"] = errors["dst"], errors["seq"]
        for name in "dst", "proto", "sport", "dport":
            quoted[name] = errors[f"quoted_{name}"]
        ip_bytes = np.where(ipv4[error], 20, 40)
        carried = errors["payload"] - ip_bytes
        quoted["payload"] = np.maximum(carried - np.where(quoted["proto"] == TCP, 20, 8), 0)
        quote = _ip(quoted, ipv4[error], carried)[0]
        first_bytes = _transport(quoted, ipv4[error])[0][:, :8]
        np.put_along_axis(quote, ip_bytes[:, None] + np.arange(8), first_bytes, axis=1)
        header[error, 8:] = quote
    return header
