"""Steps over tunnels' headers."""

import cython
from cython.cimports.nad_agent._c import Bytes, be16, be32, i64, u32
from cython.cimports.nad_agent.decode import _wire as wire
from cython.cimports.nad_agent.decode._packet import (
    LATER_FRAGMENT,
    CursorRef,
    PacketRef,
)

MAX_OPTIONS = cython.declare(cython.int, 32)  # in a TZSP or GTP-U header
_TEREDO_PREFIX = cython.declare(i64, 0x20010000)


def enter_tunnel(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.bint:
    """Move the cursor into the packet, if it is a tunnel's, and note any network id."""
    protocol: u32 = packet.ends.protocol
    if packet.part == LATER_FRAGMENT or cursor.at + 16 > cursor.end:
        return False
    if protocol in (wire.IP_IN_IP, wire.IPV6_IN_IP):
        cursor.layer = wire.ETHER_ANY_IP
        return True
    if protocol == wire.GRE:
        return _gre(data, cursor)
    if protocol != wire.UDP:
        return False
    cursor.at += 8
    return _over_udp(data, cursor, packet)


@cython.cfunc
@cython.nogil
@cython.inline
def _over_udp(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.bint:
    """At least 8 bytes lie at the cursor."""
    at: i64 = cursor.at
    port: u32 = packet.ends.destination_port
    is_open: cython.bint = True
    if port in (wire.VXLAN, wire.VXLAN_LINUX) and data[at] & 8:  # RFC 7348
        cursor.layer = wire.ETHER_BRIDGED
        cursor.at += 8
        packet.ends.vni = be32(data, at + 4) >> 8
    elif port == wire.GENEVE:  # RFC 8926
        cursor.layer = be16(data, at + 2)
        cursor.at += 8 + 4 * (data[at] & 0x3F)
        packet.ends.vni = be32(data, at + 4) >> 8
    elif port == wire.GRE_IN_UDP:  # RFC 8086
        is_open = _gre(data, cursor)
    elif port == wire.TZSP:
        is_open = _tzsp(data, cursor)
    elif wire.GTP_USER in (port, packet.ends.source_port):
        is_open = _gtp(data, cursor)
    elif wire.CAPWAP_DATA in (port, packet.ends.source_port):
        is_open = _capwap(data, cursor)
    else:
        is_open = _teredo(data, cursor, packet)
    return is_open


@cython.cfunc
@cython.nogil
def _gre(data: Bytes, cursor: CursorRef) -> cython.bint:
    flags: u32 = be16(data, cursor.at)
    cursor.layer = be16(data, cursor.at + 2)
    has_sequence: cython.bint = flags & 0x1000 != 0
    # Checksum, key and sequence number (RFC 2890), and PPTP's acknowledgement (RFC 2637).
    cursor.at += 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + has_sequence + (flags >> 7 & 1))
    if cursor.layer == wire.ETHER_ERSPAN:
        cursor.at += 8 if has_sequence else 0  # type I has no header, and no sequence number
        cursor.layer = wire.ETHER_BRIDGED
    elif cursor.layer == wire.ETHER_ERSPAN3:
        if cursor.at + 12 > cursor.end:
            return False
        cursor.at += 20 if data[cursor.at + 11] & 1 else 12  # with the platform's sub-header
        cursor.layer = wire.ETHER_BRIDGED
    return True


@cython.cfunc
@cython.nogil
def _tzsp(data: Bytes, cursor: CursorRef) -> cython.bint:
    """Version 1, with a received or sent frame of Ethernet or 802.11 behind a list of tags."""
    content: u32 = be16(data, cursor.at + 2)
    if be16(data, cursor.at) not in (0x0100, 0x0101) or content not in (1, 18):
        return False
    cursor.layer = wire.ETHER_BRIDGED if content == 1 else wire.ETHER_WIFI
    cursor.at += 4
    for _ in range(MAX_OPTIONS + 1):
        if cursor.at + 2 > cursor.end:
            break
        tag: u32 = data[cursor.at]
        cursor.at += 1 if tag <= 1 else 2 + data[cursor.at + 1]  # padding and the end are bare
        if tag == 1:
            return True
    return False


@cython.cfunc
@cython.nogil
def _gtp(data: Bytes, cursor: CursorRef) -> cython.bint:
    """Version 1's G-PDU (3GPP TS 29.281, 5.1)."""
    flags: u32 = data[cursor.at]
    if flags >> 4 != 3 or data[cursor.at + 1] != 255:
        return False
    cursor.layer = wire.ETHER_ANY_IP
    cursor.at += 12 if flags & 7 else 8
    for _ in range(MAX_OPTIONS + 1):
        if cursor.at >= cursor.end:
            break
        if not (flags & 4 and data[cursor.at - 1]):  # each header ends with the next one's type
            return True
        cursor.at += 4 * data[cursor.at]
    return False


@cython.cfunc
@cython.nogil
def _capwap(data: Bytes, cursor: CursorRef) -> cython.bint:
    """The data channel, unless DTLS hides it (RFC 5415, 4.3)."""
    header: u32 = be32(data, cursor.at)
    size: i64 = 4 * (header >> 19 & 0x1F)
    if header >> 24 or size < 8 or header >> 9 & 0x1F > 1 or header & 0x08:  # 0x08: a keep-alive
        return False
    if header & 0x80 and be16(data, cursor.at + 6) >> 3:  # a later fragment
        return False
    cursor.at += size
    cursor.layer = wire.ETHER_BRIDGED
    if header & 0x100 and cursor.at < cursor.end:  # 802.11, whose first two bytes Cisco swaps
        is_in_order: cython.bint = data[cursor.at] & 0x0F == 0x08
        cursor.layer = wire.ETHER_WIFI if is_in_order else wire.ETHER_WIFI_SWAPPED
    return True


@cython.cfunc
@cython.nogil
@cython.inline
def _teredo(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.bint:
    """Only its servers have a fixed port. Elsewhere, its prefix tells it (RFC 4380, 5.1.1)."""
    start: i64 = cursor.at
    at: i64 = start
    with_server: cython.bint = wire.TEREDO in (
        packet.ends.source_port,
        packet.ends.destination_port,
    )
    if with_server:
        if be16(data, at) == 1:  # authentication
            at += 13 + data[at + 2] + data[at + 3]
        if at + 2 <= cursor.end and be16(data, at) == 0:  # origin
            at += 8
    if at + 40 > cursor.end or data[at] >> 4 != 6:
        return False
    if at + 40 + be16(data, at + 4) > start + packet.payload:
        return False
    if not (with_server or _TEREDO_PREFIX in (be32(data, at + 8), be32(data, at + 24))):
        return False
    cursor.at, cursor.layer = at, wire.ETHER_IPV6
    return True
