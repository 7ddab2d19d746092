"""Reads the parts of a DNS or mDNS message (RFC 1035, 4.1), as far as it was captured."""

import cython
from cython.cimports.nad_agent._c import NONE, Bytes, FrameRef, be16, be32, i64, u32, u64
from cython.cimports.nad_agent.decode._dns import (
    MAX_NAME,
    TYPE_A,
    TYPE_AAAA,
    TYPE_HTTPS,
    TYPE_SVCB,
    AddressRef,
    MessageRef,
    NameRef,
    ResourceRef,
)
from cython.cimports.nad_agent.decode._packet import LATER_FRAGMENT, WHOLE, PacketRef
from cython.cimports.nad_agent.decode._wire import TCP, UDP

MAX_POINTERS = cython.declare(cython.int, 16)  # in one name; this also ends loops
_HEADER = cython.declare(cython.int, 12)
_POINTER = cython.declare(cython.int, 0xC0)
_IPV4_HINT = cython.declare(cython.int, 4)
_IPV6_HINT = cython.declare(cython.int, 6)


def first_message(
    data: Bytes, frame: FrameRef, packet: PacketRef, message: MessageRef
) -> cython.bint:
    """Read the header of the message with which the packet's payload begins, if there is one."""
    at: i64 = frame.offset + packet.transport_at + packet.header
    end: i64 = _payload_end(frame, packet)
    if packet.part == LATER_FRAGMENT or at + _HEADER > end:
        return False
    if packet.ends.protocol == UDP:
        size: u32 = packet.payload if packet.part == WHOLE else max(8, be16(data, at - 4)) - 8
        return _read_header(data, at, size, end, message)
    if packet.ends.protocol != TCP:
        return False
    # Some send the length in a segment of its own. Then the count of questions lies where
    # the flags would, and no message has those flags.
    if be16(data, at + 4) == 1:
        return _read_header(data, at, packet.payload, end, message)
    return _read_header(data, at + 2, be16(data, at), end, message)


def next_message(
    data: Bytes, frame: FrameRef, packet: PacketRef, message: MessageRef
) -> cython.bint:
    """Move on to the next in a TCP segment (RFC 7766, 6.2.1.1)."""
    at: i64 = message.following
    end: i64 = _payload_end(frame, packet)
    if packet.ends.protocol != TCP or at + 2 > end:
        return False
    return _read_header(data, at + 2, be16(data, at), end, message)


def read_question(data: Bytes, message: MessageRef, name: NameRef) -> cython.int:
    """Its type, or NONE."""
    at: i64 = read_name(data, message, message.at, name)
    if at == NONE or at + 4 > message.end:
        return NONE
    message.at = at + 4
    return be16(data, at)


def read_resource(data: Bytes, message: MessageRef, resource: ResourceRef) -> cython.bint:
    """Its data may reach past the end of the capture."""
    at: i64 = message.at
    resource.name_at = at
    while at < message.end and 0 < data[at] < _POINTER:
        at += 1 + data[at]
    if at >= message.end:
        return False
    at += 2 if data[at] else 1
    if at + 10 > message.end:
        return False
    resource.type, resource.ttl = be16(data, at), be32(data, at + 4)
    resource.size, resource.data_at = be16(data, at + 8), at + 10
    resource.address_at = resource.addresses_end = 0
    message.at = resource.data_at + resource.size
    return message.at <= message.following


def holds_address(message: MessageRef, resource: ResourceRef) -> cython.bint:
    size: cython.int = 4 if resource.type == TYPE_A else 16 if resource.type == TYPE_AAAA else NONE
    return resource.size == size and resource.data_at + size <= message.end


def read_address(data: Bytes, resource: ResourceRef, address: AddressRef) -> cython.int:
    return _load(data, resource.data_at, resource.size, address)


def next_address(
    data: Bytes, message: MessageRef, resource: ResourceRef, address: AddressRef
) -> cython.bint:
    """That of an address record, or each hint of a service binding in turn (RFC 9460, 7.3)."""
    end: i64 = min(resource.data_at + resource.size, message.end)
    if not resource.address_at:
        resource.address_at = resource.addresses_end = end
        resource.address_size = 4
        if holds_address(message, resource):
            read_address(data, resource, address)
            return True
        if resource.type not in (TYPE_SVCB, TYPE_HTTPS):
            return False
        at: i64 = resource.data_at + 2  # past the priority lies the target, never compressed
        while at < end and data[at]:
            at += 1 + data[at]
        resource.address_at = resource.addresses_end = at + 1
    while resource.address_at + resource.address_size > min(resource.addresses_end, end):
        at = resource.addresses_end
        if at + 4 > end:
            return False
        key: cython.int = be16(data, at)
        resource.addresses_end = at + 4 + be16(data, at + 2)
        resource.address_at = at + 4 if key in (_IPV4_HINT, _IPV6_HINT) else resource.addresses_end
        resource.address_size = 16 if key == _IPV6_HINT else 4
    _load(data, resource.address_at, resource.address_size, address)
    resource.address_at += resource.address_size
    return True


@cython.cfunc
@cython.nogil
def _load(data: Bytes, at: i64, size: cython.int, address: AddressRef) -> cython.int:
    if size == 4:
        address.high, address.low = 0, cython.cast(u64, 0xFFFF) << 32 | be32(data, at)
    else:
        address.high = cython.cast(u64, be32(data, at)) << 32 | be32(data, at + 4)
        address.low = cython.cast(u64, be32(data, at + 8)) << 32 | be32(data, at + 12)
    return 0


def read_name(data: Bytes, message: MessageRef, at: i64, name: NameRef) -> i64:
    """Where the name ends in the message, or NONE if it is cut or malformed."""
    after: i64 = NONE
    pointers: cython.int = 0
    length: cython.int = 0
    labels: cython.int = 0
    place: cython.int
    while at < message.end:
        size: cython.int = data[at]
        if size == 0:
            name.length, name.labels = max(0, length - 1), labels
            return at + 1 if after == NONE else after
        if size >= _POINTER and at + 2 <= message.end and pointers < MAX_POINTERS:
            after = at + 2 if after == NONE else after
            at = message.start + (be16(data, at) & 0x3FFF)
            pointers += 1
            continue
        if size > 63 or at + 1 + size > message.end or length + size > MAX_NAME:
            break
        name.starts[labels] = length
        for place in range(size):
            name.text[length + place] = data[at + 1 + place]
        name.text[length + size] = ord(".")
        labels += 1
        length += size + 1
        at += size + 1
    return NONE


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _payload_end(frame: FrameRef, packet: PacketRef) -> i64:
    size: i64 = packet.transport_at + packet.header + packet.payload
    return frame.offset + min(size, frame.captured)


@cython.cfunc
@cython.nogil
def _read_header(data: Bytes, at: i64, size: u32, end: i64, message: MessageRef) -> cython.bint:
    message.start, message.at, message.size = at, at + _HEADER, size
    message.following = at + size
    message.end = min(end, message.following)
    if message.at > message.end:
        return False
    message.identifier, message.flags = be16(data, at), be16(data, at + 2)
    message.questions, message.answers = be16(data, at + 4), be16(data, at + 6)
    message.others = min(0xFFFF, be16(data, at + 8) + be16(data, at + 10))
    return message.flags & 0x7800 == 0  # a standard query or its response, and no update
