"""Decodes a frame to its innermost packet: IP and transport headers, through any tunnels.

Sizes come from the headers, never from how much was captured.
"""

import cython
from cython.cimports.nad_agent._c import Bytes, FrameRef, be16, be32, i64, memset, u32, u64
from cython.cimports.nad_agent.decode import _wire as wire
from cython.cimports.nad_agent.decode._packet import (
    FIRST_FRAGMENT,
    LATER_FRAGMENT,
    MALFORMED,
    METERED,
    TOO_DEEP,
    TRUNCATED,
    WHOLE,
    Cursor,
    CursorRef,
    Packet,
    PacketRef,
    datagram_key,
)
from cython.cimports.nad_agent.decode.links import find_ip, open_link
from cython.cimports.nad_agent.decode.tunnels import enter_tunnel

MAX_TUNNELS = cython.declare(cython.int, 8)
MAX_EXTENSION_HEADERS = cython.declare(cython.int, 16)
_MAPPED_IPV4 = cython.declare(u64, 0xFFFF00000000)


def decode(data: Bytes, frame: FrameRef, packet: PacketRef, arp: PacketRef) -> cython.int:
    """Fill in `packet`, or say why the frame has none. If its `arp_at` is set, so is `arp`."""
    cursor = cython.declare(Cursor)
    outer = cython.declare(Packet)
    _begin(frame, 0, cython.address(cursor), packet)
    outcome: cython.int = open_link(data, frame.link, cython.address(cursor), packet)
    if outcome == METERED:
        outcome = _packet(data, cython.address(cursor), packet)
    if packet.arp_at:
        arp[0] = packet[0]
    for _ in range(MAX_TUNNELS + 1):
        if outcome != METERED or packet.ends.protocol == wire.TCP:
            return outcome
        outer_vni: u32 = packet.ends.vni
        if not enter_tunnel(data, cython.address(cursor), packet):
            return outcome
        outer = packet[0]
        outer.ends.vni = outer_vni
        if not packet.splits_tunnel:
            packet.splits_tunnel = packet.part == FIRST_FRAGMENT
            packet.tunnel_datagram = datagram_key(cython.address(outer))
        packet.wrapped = True
        packet.ends.vlans = 0
        packet.ethernet_at = packet.source_mac_at = -1
        inner: cython.int = _packet(data, cython.address(cursor), packet)
        if inner != METERED:
            if packet.arp_at:
                _keep_link_layer(packet, arp)
                outer.arp_at = packet.arp_at
            packet[0] = outer  # no IP inside, so the tunnel itself is the flow
            return METERED
    return TOO_DEEP


def decode_quote(data: Bytes, frame: FrameRef, error: PacketRef, quoted: PacketRef) -> cython.int:
    """Fill in the endpoints of the packet that an ICMP error quotes (RFC 792, RFC 4443)."""
    cursor = cython.declare(Cursor)
    _begin(frame, error.transport_at + 8, cython.address(cursor), quoted)
    quoted.ends.vlans, quoted.ends.vni = error.ends.vlans, error.ends.vni
    quoted.tunnel_datagram = error.tunnel_datagram
    outcome: cython.int = _ip(data, cython.address(cursor), quoted)
    if outcome != METERED or cursor.at + 4 > cursor.end:
        return TRUNCATED
    _identify(data, cursor.at, quoted)
    return METERED


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _begin(frame: FrameRef, offset: i64, cursor: CursorRef, packet: PacketRef) -> cython.void:
    memset(packet, 0, cython.sizeof(Packet))
    packet.ends.interface = frame.interface
    packet.ethernet_at = packet.source_mac_at = -1
    cursor.start = frame.offset
    cursor.at = cursor.start + offset
    cursor.end = cursor.start + frame.captured
    cursor.wire_end = cursor.start + frame.wire


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _keep_link_layer(packet: PacketRef, arp: PacketRef) -> cython.void:
    """Leaves out the tunnel's own addresses and ports."""
    memset(arp, 0, cython.sizeof(Packet))
    arp.ends.vlans, arp.ends.vni = packet.ends.vlans, packet.ends.vni
    arp.ends.interface, arp.wrapped = packet.ends.interface, True
    arp.ethernet_at, arp.source_mac_at = packet.ethernet_at, packet.source_mac_at
    arp.arp_at = packet.arp_at


@cython.cfunc
@cython.nogil
@cython.inline
def _packet(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    outcome: cython.int = find_ip(data, cursor, packet)
    if outcome == METERED:
        outcome = _ip(data, cursor, packet)
    if outcome == METERED:
        outcome = _transport(data, cursor, packet)
    return outcome


@cython.cfunc
@cython.nogil
@cython.inline
def _ip(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    """Leave the cursor at the transport header, and all that follows it in `packet.payload`."""
    if cursor.at + 20 > cursor.end:
        return TRUNCATED
    packet.ip_at = cursor.at - cursor.start
    packet.ends.version = data[cursor.at] >> 4
    if packet.ends.version == 4:
        return _ipv4(data, cursor, packet)
    if packet.ends.version == 6:
        return _ipv6(data, cursor, packet)
    return MALFORMED


@cython.cfunc
@cython.nogil
@cython.inline
def _ipv4(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    at: i64 = cursor.at
    header: i64 = (data[at] & 0x0F) * 4
    total: i64 = be16(data, at + 2)
    if total == 0:  # segmentation offload leaves it to the network card
        total = cursor.wire_end - at
    if header < 20 or total < header:
        return MALFORMED
    fragment: u32 = be16(data, at + 6)
    packet.fragment_offset = fragment & 0x1FFF
    packet.part = _part(packet.fragment_offset, fragment & 0x2000)
    packet.identification = be16(data, at + 4)
    packet.ends.protocol = data[at + 9]
    packet.ends.source.high = packet.ends.destination.high = 0
    packet.ends.source.low = _MAPPED_IPV4 | be32(data, at + 12)
    packet.ends.destination.low = _MAPPED_IPV4 | be32(data, at + 16)
    packet.payload = total - header
    cursor.at = at + header
    cursor.end = min(cursor.end, at + total)  # the rest is padding
    return METERED


@cython.cfunc
@cython.nogil
def _ipv6(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    at: i64 = cursor.at
    if at + 40 > cursor.end:
        return TRUNCATED
    following: u32 = data[at + 6]
    end: i64 = at + 40 + be16(data, at + 4)
    if end == at + 40 and following in (wire.TCP, wire.UDP, wire.HOP_BY_HOP):
        end = cursor.wire_end  # offload, or a jumbogram (RFC 2675)
    packet.ends.source.high = _be64(data, at + 8)
    packet.ends.source.low = _be64(data, at + 16)
    packet.ends.destination.high = _be64(data, at + 24)
    packet.ends.destination.low = _be64(data, at + 32)
    packet.part = WHOLE
    packet.identification = 0
    cursor.end = min(cursor.end, end)
    at += 40
    for _ in range(MAX_EXTENSION_HEADERS + 1):
        if packet.part == LATER_FRAGMENT or following not in (
            wire.HOP_BY_HOP,
            wire.ROUTING,
            wire.FRAGMENT,
            wire.AUTHENTICATION,
            wire.DESTINATION_OPTIONS,
        ):
            packet.ends.protocol = following
            packet.payload = end - at
            cursor.at = at
            return METERED if at <= end else MALFORMED
        if at + (8 if following == wire.FRAGMENT else 2) > cursor.end:
            return TRUNCATED
        size: i64 = 8 * (data[at + 1] + 1)
        if following == wire.FRAGMENT:
            size = 8
            packet.fragment_offset = be16(data, at + 2) >> 3
            packet.part = _part(packet.fragment_offset, data[at + 3] & 1)
            packet.identification = be32(data, at + 4)
        elif following == wire.AUTHENTICATION:  # counted in other units (RFC 4302, 2.2)
            size = 4 * (data[at + 1] + 2)
        following = data[at]
        at += size
    return TOO_DEEP


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _part(offset: u32, more: u32) -> cython.int:
    if offset:
        return LATER_FRAGMENT
    return FIRST_FRAGMENT if more else WHOLE


@cython.cfunc
@cython.nogil
def _be64(data: Bytes, at: i64) -> u64:
    return cython.cast(u64, be32(data, at)) << 32 | be32(data, at + 4)


@cython.cfunc
@cython.nogil
@cython.inline
def _transport(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    at: i64 = cursor.at
    protocol: u32 = packet.ends.protocol
    packet.transport_at = at - cursor.start
    packet.ends.source_port = packet.ends.destination_port = 0
    packet.header = 0
    if packet.part == LATER_FRAGMENT:
        return METERED
    if protocol in (wire.TCP, wire.UDP, wire.ICMP, wire.ICMPV6, wire.SCTP):
        packet.header = 20 if protocol == wire.TCP else 12 if protocol == wire.SCTP else 8
        if packet.payload < packet.header and packet.part == WHOLE:
            return MALFORMED
        if at + 4 > cursor.end:
            return TRUNCATED
        _identify(data, at, packet)
    if protocol == wire.TCP:
        if at + 16 <= cursor.end:
            packet.sequence = be32(data, at + 4)
            packet.acknowledgement = be32(data, at + 8)
            # Floods and scans send impossible header lengths, and must still be seen.
            packet.header = max(20, (data[at + 12] >> 4) * 4)
            packet.flags = data[at + 13]
            packet.window = be16(data, at + 14)
        elif packet.part == WHOLE:  # a tiny first fragment may end before the flags (RFC 1858)
            return TRUNCATED
    packet.header = min(packet.header, packet.payload)
    packet.payload -= packet.header
    return METERED


@cython.cfunc
@cython.nogil
@cython.inline
def _identify(data: Bytes, at: i64, packet: PacketRef) -> cython.int:
    if packet.ends.protocol in (wire.ICMP, wire.ICMPV6):
        packet.ends.icmp_type = data[at]
        packet.ends.icmp_code = data[at + 1]
    else:
        packet.ends.source_port = be16(data, at)
        packet.ends.destination_port = be16(data, at + 2)
    return METERED
