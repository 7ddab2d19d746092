"""The packet table: one row of header fields for each packet, in time order."""

import numpy as np
from numpy.typing import NDArray

ICMP, TCP, UDP, ICMPV6 = 1, 6, 17, 58
FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))
ECHO_REPLY, UNREACHABLE, ECHO, TIME_EXCEEDED = 0, 3, 8, 11
HOST_UNREACHABLE, PORT_UNREACHABLE = 1, 3
IPV4_MAPPED = bytes(10) + b"\xff\xff"
MICROSECONDS = 1_000_000

PACKET = np.dtype(
    [
        ("time", "i8"),  # microseconds since 1970
        ("src", "V16"),
        ("dst", "V16"),
        ("proto", "u1"),
        ("sport", "u2"),  # or the ICMP type
        ("dport", "u2"),  # or the ICMP code
        ("flags", "u1"),
        ("seq", "u4"),  # or an echo's identifier and number
        ("ack", "u4"),
        ("window", "u2"),
        ("options", "u1"),  # bytes of TCP options
        ("payload", "u2"),  # bytes after the transport header; all of a later fragment
        ("reply", "?"),  # sent by the side that did not begin the exchange
        ("fragment_id", "u2"),
        ("fragment_offset", "u2"),  # bytes
        ("more_fragments", "?"),
        ("whole_payload", "u2"),  # of the datagram that a fragment is part of
        ("quoted_dst", "V16"),  # an ICMP error quotes a packet that its own `dst` sent
        ("quoted_proto", "u1"),
        ("quoted_sport", "u2"),
        ("quoted_dport", "u2"),
    ]
)
Packets = NDArray[np.void]


def in_time_order(packets: Packets) -> Packets:
    return packets.take(np.argsort(packets["time"], kind="stable"))


def merge(*tables: Packets) -> Packets:
    return in_time_order(np.concatenate(tables))


def octets(values: NDArray[np.generic]) -> NDArray[np.uint8]:
    """The bytes of a column or a table, one row for each packet."""
    return np.ascontiguousarray(values).view(np.uint8).reshape(len(values), values.itemsize)
