"""From a network's rows to a packet table: real addresses, IPv6, fragments and clock time."""

import numpy as np
from numpy.typing import ArrayLike

from nad_training.lab.network import ROW_TYPES, Network, PacketRows, is_outside
from nad_training.lab.packets import (
    ECHO,
    ECHO_REPLY,
    ICMP,
    ICMPV6,
    MICROSECONDS,
    PACKET,
    PORT_UNREACHABLE,
    TCP,
    TIME_EXCEEDED,
    UNREACHABLE,
    Packets,
    in_time_order,
)

ICMPV6_TYPES = {ECHO: 128, ECHO_REPLY: 129, UNREACHABLE: 1, TIME_EXCEEDED: 3}


def addresses(net: Network, hosts: ArrayLike) -> Packets:
    """Sixteen bytes for each host. Under IPv6 the site is one /64, and so is each outside host."""
    host = np.atleast_1d(np.asarray(hosts, np.uint32))
    words = np.zeros((len(host), 4), ">u4")
    words[:, 3] = host
    if net.ipv6:
        outside, group = is_outside(host), host >= 0xE0000000
        words[:, 0] = np.select([outside, group], [0x20010DB8, 0xFF020000], 0xFD000000)
        words[:, 1] = host * outside
    else:
        words[:, 2] = 0xFFFF
    return words.view("V16")[:, 0]


def packet_table(net: Network, limit: int | None = None) -> Packets:
    """All that has been written, or its first `limit` packets."""
    rows = _fragment(in_time_order(net.rows())[:limit], 1448 if net.ipv6 else 1480)[:limit]
    packets = np.zeros(len(rows), PACKET)
    plain = [name for name in PACKET.names or () if name not in ROW_TYPES]
    packets[plain] = rows[plain]
    packets["time"] = np.rint(rows["time"] * MICROSECONDS) + int(net.epoch * MICROSECONDS)
    for name in "src", "dst", "quoted_dst":
        packets[name] = addresses(net, rows[name])
    if net.ipv6:
        _use_icmpv6(packets["proto"], packets["sport"], packets["dport"])
        _use_icmpv6(packets["quoted_proto"], packets["quoted_sport"], packets["quoted_dport"])
    return packets


def _use_icmpv6(proto: Packets, kind: Packets, code: Packets) -> None:
    icmp = proto == ICMP
    unreachable = icmp & (kind == UNREACHABLE)
    code[unreachable] = np.where(code[unreachable] == PORT_UNREACHABLE, 4, 3)
    kind[icmp] = np.select([kind[icmp] == old for old in ICMPV6_TYPES], list(ICMPV6_TYPES.values()))
    proto[icmp] = ICMPV6


def _fragment(rows: PacketRows, room: int) -> PacketRows:
    """Split the datagrams that do not fit in an Ethernet frame."""
    length = rows["payload"].astype(np.int64) + 8
    pieces = np.where(rows["proto"] == TCP, 1, -(-length // room))
    if (pieces == 1).all():
        return rows
    whole = np.repeat(np.arange(len(rows)), pieces)
    offset = (np.arange(len(whole)) - (pieces.cumsum() - pieces)[whole]) * room
    rows, split, left = rows.take(whole), pieces[whole] > 1, length[whole] - offset
    changes = {
        "whole_payload": rows["payload"].copy(),
        "payload": np.minimum(left, room) - 8 * (offset == 0),
        "fragment_id": whole % 65536,
        "fragment_offset": offset,
        "more_fragments": left > room,
    }
    for name, values in changes.items():
        rows[name][split] = values[split]
    return rows
