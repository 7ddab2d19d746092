"""Reads ARP (RFC 826) and IPv6 neighbour discovery (RFC 4861).

Each function takes a record that has the link header's fields, and gives the sort of message.
Any reply is an `ANSWER` here: only the reader knows whether it was asked for.
"""

import cython
from cython.cimports.nad_agent._c import Bytes, be16, be32, i64, u32
from cython.cimports.nad_agent.decode._link import (
    ANNOUNCEMENT,
    ANSWER,
    NETWORK,
    NO_MESSAGE,
    QUESTION,
    RESOLVER,
    ROUTE,
    ROUTER,
    ROUTER_ADVERTISEMENT,
    SERVER,
    UNASKED_ANSWER,
    LinkRecordRef,
    add_setting,
    copy_ipv4,
    copy_ipv6,
    is_group_mac,
    read_mac,
)

ARP_REQUEST, ARP_REPLY = cython.declare(u32, 1), cython.declare(u32, 2)
FROM_ROUTER = cython.declare(u32, 134)  # ICMPv6 types
SOLICITATION, FROM_NEIGHBOUR = cython.declare(u32, 135), cython.declare(u32, 136)


def read_arp(data: Bytes, at: i64, end: i64, record: LinkRecordRef) -> cython.int:
    # Ethernet or IEEE 802 hardware; IPv4; addresses of 6 and 4 bytes.
    if at + 28 > end or be16(data, at) not in (1, 6) or be32(data, at + 2) != 0x08000604:
        return NO_MESSAGE
    operation: u32 = be16(data, at + 6)
    record.mac = read_mac(data, at + 8)
    copy_ipv4(data, at + 14, record.address)
    copy_ipv4(data, at + 24, record.peer)
    is_gratuitous: cython.bint = be32(data, at + 14) == be32(data, at + 24)
    if not record.is_ethernet and operation == ARP_REPLY and not is_gratuitous:
        record.receiver = read_mac(data, at + 18)
        record.is_unicast = record.receiver != 0 and not is_group_mac(record.receiver)
    if operation == ARP_REQUEST and is_gratuitous:  # RFC 5227, 2.3
        return UNASKED_ANSWER if record.is_unicast else ANNOUNCEMENT
    if operation == ARP_REQUEST:
        return QUESTION
    return ANSWER if operation == ARP_REPLY else NO_MESSAGE


def read_discovery(
    data: Bytes, source_at: i64, at: i64, end: i64, record: LinkRecordRef
) -> cython.int:
    """`at` is the ICMPv6 header; `address` and `peer` hold the packet's source and destination."""
    sort: u32 = data[at]
    options_at: i64 = at + (16 if sort == FROM_ROUTER else 24)
    if options_at > end:
        return NO_MESSAGE
    record.mac = record.sender
    record.is_unicast = record.peer[0] != 0xFF
    if sort == FROM_ROUTER:
        if be16(data, at + 6):  # with no lifetime it is no default router, but its options count
            add_setting(record, ROUTER, data, source_at, 128, False)
        if data[at + 5] & 0x80:  # the managed flag: some DHCPv6 server leases addresses
            add_setting(record, SERVER, data, at, 0, False)
    _read_options(data, options_at, end, sort, record)
    if sort == FROM_ROUTER:
        return ROUTER_ADVERTISEMENT
    if sort == SOLICITATION:
        copy_ipv6(data, at + 8, record.peer)
        return QUESTION
    copy_ipv6(data, at + 8, record.address)
    return ANSWER


@cython.cfunc
@cython.nogil
def _read_options(data: Bytes, at: i64, end: i64, sort: u32, record: LinkRecordRef) -> cython.int:
    while at + 8 <= end:
        option: u32 = data[at]
        size: i64 = 8 * data[at + 1]
        if size == 0 or at + size > end:
            break
        if option == (2 if sort == FROM_NEIGHBOUR else 1) and size == 8:
            record.mac = read_mac(data, at + 2)
        elif sort == FROM_ROUTER:
            _read_setting(data, at, size, record)
        at += size
    return 0


@cython.cfunc
@cython.nogil
def _read_setting(data: Bytes, at: i64, size: i64, record: LinkRecordRef) -> cython.int:
    option: u32 = data[at]
    bits: cython.int = data[at + 2]
    is_withdrawn: cython.bint = be32(data, at + 4) == 0
    place: i64
    if option == 3 and size >= 32 and bits == 64:  # a deprecated prefix is on its way out too
        add_setting(record, NETWORK, data, at + 16, bits, is_withdrawn or not be32(data, at + 8))
    elif option == 3 and size >= 32:  # it gives no address, but is routed to the link
        add_setting(record, ROUTE, data, at + 16, bits, is_withdrawn)
    elif option == 24 and bits <= 8 * (size - 8):  # RFC 4191
        add_setting(record, ROUTE, data, at + 8, bits, is_withdrawn)
    elif option == 25:  # RFC 8106
        for place in range(at + 8, at + size - 15, 16):
            add_setting(record, RESOLVER, data, place, 128, is_withdrawn)
    return 0
