"""Decodes what lies below IP: link headers, switch and VLAN tags, MPLS and PPP."""

import cython
from cython.cimports.nad_agent._c import Bytes, FrameRef, be16, be32, i64, le16, le32, u32
from cython.cimports.nad_agent.decode import _wire as wire
from cython.cimports.nad_agent.decode._packet import (
    ENCRYPTED,
    MALFORMED,
    METERED,
    NOT_IP,
    TOO_DEEP,
    TRUNCATED,
    UNKNOWN_LINK,
    CursorRef,
    PacketRef,
)

MAX_HEADERS = cython.declare(cython.int, 16)  # between one IP header and the next
_SNAP_HEADER = cython.declare(i64, 0xAAAA0300)  # RFC 1042


def open_link(data: Bytes, link: u32, cursor: CursorRef, packet: PacketRef) -> cython.int:
    """Step over the header of the capture's link type."""
    if link in (wire.LINK_PPI, wire.LINK_PKTAP, wire.LINK_PKTAP_APPLE):  # each names another
        if cursor.at + 12 > cursor.end:
            return TRUNCATED
        at: i64 = cursor.at
        packet.wrapped = link != wire.LINK_PPI
        cursor.at += le16(data, at + 2) if link == wire.LINK_PPI else le32(data, at)
        link = le32(data, at + 4 if link == wire.LINK_PPI else at + 8)
    if link == wire.LINK_ETHERNET:
        cursor.layer = wire.ETHER_BRIDGED
    elif link in (
        wire.LINK_RAW,
        wire.LINK_RAW_LINUX,
        wire.LINK_RAW_OPENBSD,
        wire.LINK_IPV4,
        wire.LINK_IPV6,
    ):
        cursor.layer = wire.ETHER_ANY_IP
    elif link in (wire.LINK_PPP, wire.LINK_PPP_HDLC):
        cursor.layer = wire.ETHER_PPP
    elif link == wire.LINK_PPPOE:
        cursor.layer = wire.ETHER_PPPOE
    elif link == wire.LINK_WIFI:
        cursor.layer = wire.ETHER_WIFI
    else:
        return _open_header(data, link, cursor, packet)
    return METERED


def find_ip(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    """Move to the next IP header, noting the Ethernet header and VLAN tags on the way."""
    outcome: cython.int
    for _ in range(MAX_HEADERS + 1):
        layer: u32 = cursor.layer
        if layer in (wire.ETHER_IPV4, wire.ETHER_IPV6, wire.ETHER_ANY_IP):
            return METERED
        if layer == wire.ETHER_BRIDGED:
            packet.ethernet_at = cursor.at - cursor.start
            packet.source_mac_at = packet.ethernet_at + 6
            outcome = _typed_header(data, cursor, 14, 12)
        elif layer in (wire.ETHER_VLAN, wire.ETHER_QINQ, wire.ETHER_QINQ_OLD):
            outcome = _vlan_tag(data, cursor, packet)
        elif layer <= 1500:  # IEEE 802.3: a length, and LLC follows
            packet.wrapped = True
            outcome = _snap(data, cursor)
        elif layer in (wire.ETHER_MPLS, wire.ETHER_MPLS_MULTICAST):
            packet.wrapped = True
            outcome = _mpls_label(data, cursor)
        elif layer == wire.ETHER_PPPOE:
            packet.wrapped = True
            cursor.at += 6
            outcome = _ppp(data, cursor)
        elif layer == wire.ETHER_PPP:
            outcome = _ppp(data, cursor)
        else:
            outcome = _rare_layer(data, cursor, packet)
        if outcome != METERED:
            return outcome
    return TOO_DEEP


def is_outgoing(data: Bytes, frame: FrameRef) -> cython.bint:
    """Whether the cooked header of a decoded frame says that the capturing machine sent it."""
    if frame.link not in (wire.LINK_COOKED, wire.LINK_COOKED2):
        return False
    direction: u32 = data[frame.offset + (1 if frame.link == wire.LINK_COOKED else 10)]
    return direction == 4


@cython.cfunc
@cython.nogil
def _rare_layer(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    layer: u32 = cursor.layer
    if layer in (wire.ETHER_WIFI, wire.ETHER_WIFI_SWAPPED):
        return _wifi(data, cursor, packet)
    if layer == wire.ETHER_ARP:
        packet.arp_at = cursor.at - cursor.start
    elif layer == wire.ETHER_MARVELL:
        cursor.at += 2
        return _marvell_tag(data, cursor, packet)
    elif layer == wire.ETHER_REALTEK and cursor.at < cursor.end:
        # Linux's rtl8_4 and rtl4_a tags. The switch's other protocols carry no packet.
        size: i64 = 8 if data[cursor.at] == 4 else 4 if data[cursor.at] >> 4 == 0xA else 0
        if size:
            packet.wrapped = True
            return _typed_header(data, cursor, size, size - 2)
    return NOT_IP


@cython.cfunc
@cython.nogil
def _open_header(data: Bytes, link: u32, cursor: CursorRef, packet: PacketRef) -> cython.int:
    outcome: cython.int = UNKNOWN_LINK
    if link in (wire.LINK_COOKED, wire.LINK_COOKED2):
        outcome = _cooked(data, link, cursor, packet)
    elif link == wire.LINK_CISCO_HDLC:
        outcome = _typed_header(data, cursor, 4, 2)
    elif link in (wire.LINK_NULL, wire.LINK_LOOP):
        outcome = _loopback(data, cursor)
    elif link == wire.LINK_NFLOG:
        outcome = _nflog(data, cursor, packet)
    elif link == wire.LINK_PFLOG:
        outcome = _pflog(data, cursor)
    elif link == wire.LINK_RADIOTAP:
        if cursor.at + 4 > cursor.end:
            return TRUNCATED
        cursor.at += le16(data, cursor.at + 2)
        cursor.layer, outcome = wire.ETHER_WIFI, METERED
    elif link in (
        wire.LINK_DSA_BROADCOM,
        wire.LINK_DSA_BROADCOM_PREPENDED,
        wire.LINK_DSA_MARVELL,
        wire.LINK_DSA_MARVELL_TYPED,
    ):
        outcome = _switch_header(data, link, cursor, packet)
    return outcome


@cython.cfunc
@cython.nogil
def _cooked(data: Bytes, link: u32, cursor: CursorRef, packet: PacketRef) -> cython.int:
    is_first_version: cython.bint = link == wire.LINK_COOKED
    address_at: i64 = cursor.at + (6 if is_first_version else 12)
    if _typed_header(data, cursor, 16 if is_first_version else 20, 14 if is_first_version else 0):
        return TRUNCATED
    if data[address_at - 1] == 6:  # the address's length
        packet.source_mac_at = address_at - cursor.start
    return METERED


@cython.cfunc
@cython.nogil
def _switch_header(data: Bytes, link: u32, cursor: CursorRef, packet: PacketRef) -> cython.int:
    """Ethernet with the tag by which a router's switch chip names a port (Linux's DSA)."""
    packet.wrapped = True
    if link == wire.LINK_DSA_BROADCOM_PREPENDED:
        cursor.at += 4
        cursor.layer = wire.ETHER_BRIDGED
        return METERED
    packet.ethernet_at = cursor.at - cursor.start
    packet.source_mac_at = packet.ethernet_at + 6
    if link == wire.LINK_DSA_BROADCOM:
        return _typed_header(data, cursor, 18, 16)
    cursor.at += 16 if link == wire.LINK_DSA_MARVELL_TYPED else 12
    return _marvell_tag(data, cursor, packet)


@cython.cfunc
@cython.nogil
def _marvell_tag(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    if cursor.at + 6 > cursor.end:
        return TRUNCATED
    packet.wrapped = True
    if data[cursor.at] & 0x20:  # it stands in for the frame's VLAN tag
        cursor.at += 2
        return _vlan_tag(data, cursor, packet)
    return _typed_header(data, cursor, 6, 4)


@cython.cfunc
@cython.nogil
@cython.inline
def _typed_header(data: Bytes, cursor: CursorRef, size: i64, type_at: i64) -> cython.int:
    if cursor.at + size > cursor.end:
        return TRUNCATED
    cursor.layer = be16(data, cursor.at + type_at)
    cursor.at += size
    return METERED


@cython.cfunc
@cython.nogil
def _vlan_tag(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    if cursor.at + 4 > cursor.end:
        return TRUNCATED
    vlan: u32 = be16(data, cursor.at) & 0xFFF
    if vlan:  # id 0 carries only a priority (IEEE 802.1Q, 9.6)
        packet.ends.vlans = (packet.ends.vlans << 12 | vlan) & 0xFFFFFF
    return _typed_header(data, cursor, 4, 2)


@cython.cfunc
@cython.nogil
def _snap(data: Bytes, cursor: CursorRef) -> cython.int:
    if cursor.at + 8 > cursor.end or be32(data, cursor.at) != _SNAP_HEADER:
        return NOT_IP
    return _typed_header(data, cursor, 8, 6)


@cython.cfunc
@cython.nogil
def _mpls_label(data: Bytes, cursor: CursorRef) -> cython.int:
    if cursor.at + 5 > cursor.end:
        return TRUNCATED
    is_last: cython.bint = data[cursor.at + 2] & 1
    cursor.at += 4
    if is_last:
        # MPLS does not name its payload. A leading 0 is a pseudowire's control word (RFC 4385).
        version: u32 = data[cursor.at] >> 4
        if version == 0:
            cursor.at += 4
            cursor.layer = wire.ETHER_BRIDGED
        elif version in (4, 6):
            cursor.layer = wire.ETHER_ANY_IP
        else:
            return NOT_IP
    return METERED


@cython.cfunc
@cython.nogil
def _ppp(data: Bytes, cursor: CursorRef) -> cython.int:
    if cursor.at + 4 > cursor.end:
        return TRUNCATED
    if be16(data, cursor.at) == 0xFF03:  # address and control are optional (RFC 1661, 6.6)
        cursor.at += 2
    protocol: u32 = data[cursor.at]
    if protocol & 1:  # compressed to one byte (RFC 1661, 6.5)
        cursor.at += 1
    else:
        protocol = be16(data, cursor.at)
        cursor.at += 2
    cursor.layer = wire.ETHER_MPLS if protocol == 0x0281 else wire.ETHER_ANY_IP
    return METERED if protocol in (0x21, 0x57, 0x0281) else NOT_IP


@cython.cfunc
@cython.nogil
def _loopback(data: Bytes, cursor: CursorRef) -> cython.int:
    if cursor.at + 4 > cursor.end:
        return TRUNCATED
    # The family is in the byte order of the machine that captured.
    family: i64 = min(be32(data, cursor.at), le32(data, cursor.at))
    cursor.at += 4
    return _ip_family(cursor, family)


@cython.cfunc
@cython.nogil
def _pflog(data: Bytes, cursor: CursorRef) -> cython.int:
    if cursor.at + 2 > cursor.end:
        return TRUNCATED
    family: i64 = data[cursor.at + 1]
    cursor.at += (data[cursor.at] + 3) // 4 * 4  # the header's length leaves out its padding
    return _ip_family(cursor, family)


@cython.cfunc
@cython.nogil
def _ip_family(cursor: CursorRef, family: i64) -> cython.int:
    cursor.layer = wire.ETHER_ANY_IP
    return METERED if family in (2, 10, 23, 24, 28, 30) else NOT_IP  # each BSD numbers IPv6 anew


@cython.cfunc
@cython.nogil
def _nflog(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    if cursor.at + 4 > cursor.end:
        return TRUNCATED
    if data[cursor.at] not in (2, 3, 10):
        return NOT_IP
    cursor.layer = wire.ETHER_ARP if data[cursor.at] == 3 else wire.ETHER_ANY_IP
    cursor.at += 4
    while cursor.at + 4 <= cursor.end:
        # Attributes are in the capturing machine's byte order, which their small type shows.
        big_endian: cython.bint = data[cursor.at + 2] & 0x3F == 0
        length: i64 = be16(data, cursor.at) if big_endian else le16(data, cursor.at)
        if length < 4:
            return MALFORMED
        attribute: u32 = data[cursor.at + 2 + big_endian]
        if attribute == 9:  # NFULA_PAYLOAD
            cursor.at += 4
            return METERED
        if attribute == 8 and cursor.at + 14 <= cursor.end and data[cursor.at + 5] == 6:
            packet.source_mac_at = cursor.at + 8 - cursor.start  # NFULA_HWADDR
        cursor.at += (length + 3) // 4 * 4
    return TRUNCATED


@cython.cfunc
@cython.nogil
def _wifi(data: Bytes, cursor: CursorRef, packet: PacketRef) -> cython.int:
    if cursor.at + 2 > cursor.end:
        return TRUNCATED
    is_swapped: cython.bint = cursor.layer == wire.ETHER_WIFI_SWAPPED
    kind: u32 = data[cursor.at + is_swapped]
    flags: u32 = data[cursor.at + 1 - is_swapped]
    if kind & 0x4C != 0x08:  # not a data frame with a body (IEEE 802.11, 9.2.4.1.3)
        return NOT_IP
    if flags & 0x40:
        return ENCRYPTED
    size: i64 = 30 if flags & 3 == 3 else 24  # a fourth address between two access points
    source_at: i64 = 24 if flags & 3 == 3 else 16 if flags & 2 else 10
    is_aggregate: cython.bint = False
    if kind & 0x80:  # QoS control, then HT control if the order bit is set
        is_aggregate = cursor.at + size < cursor.end and data[cursor.at + size] & 0x80 != 0
        size += 6 if flags & 0x80 else 2
    if is_aggregate:  # an A-MSDU: a frame counts once, so its first packet stands for it
        source_at = size + 6
        size += 14
    elif size % 4 and cursor.at + size < cursor.end and data[cursor.at + size] != 0xAA:
        size += 2  # some drivers pad the header to a multiple of four
    packet.source_mac_at = cursor.at + source_at - cursor.start
    cursor.at += size
    cursor.layer = wire.ETHER_LLC
    return METERED
