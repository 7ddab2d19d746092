"""Reads a ClientHello (RFC 8446, 4.1.2), and nothing else of TLS."""

import cython
from cython.cimports.nad_agent._c import NONE, Bytes, WritableBytes, be16, be32, i64, memcpy, span
from cython.cimports.nad_agent.decode._dns import MAX_NAME, NameRef
from cython.cimports.nad_agent.decode._hello import OfferRef

_HANDSHAKE_RECORD = cython.declare(cython.int, 22)
_CLIENT_HELLO = cython.declare(cython.int, 1)
_SERVER_NAME = cython.declare(cython.int, 0)  # types of extension
_SIGNATURE_ALGORITHMS = cython.declare(cython.int, 13)
_APPLICATION_PROTOCOLS = cython.declare(cython.int, 16)
_SUPPORTED_VERSIONS = cython.declare(cython.int, 43)
_ENDLESS = cython.declare(i64, 1 << 62)


def may_begin_hello(data: Bytes, at: i64, end: i64) -> cython.bint:
    """As far as there are bytes: tools that evade censors send the first one alone."""
    return (
        at < end
        and data[at] == _HANDSHAKE_RECORD
        and (at + 1 >= end or data[at + 1] == 3)
        and (at + 5 >= end or data[at + 5] == _CLIENT_HELLO)
    )


def unwrap_records(data: Bytes, at: i64, end: i64, message: WritableBytes) -> i64:
    """Copy the hello out of its records, as far as it goes. Returns that size, or NONE."""
    if not may_begin_hello(data, at, end):
        return NONE
    size: i64 = 0
    while at + 5 < end and size < hello_end(message, 0, size):
        if data[at] != _HANDSHAKE_RECORD:
            return NONE
        length: i64 = be16(data, at + 3)
        part: i64 = min(length, end - at - 5, len(message) - size)
        if part:
            memcpy(cython.address(message[size]), span(data, at + 5, part), part)
        size, at = size + part, at + 5 + length
    return size


def hello_end(data: Bytes, at: i64, end: i64) -> i64:
    """Where the message ends by its header, which may not have come yet."""
    return at + 4 + (be32(data, at) & 0xFFFFFF) if at + 4 <= end else _ENDLESS


def read_hello(data: Bytes, at: i64, end: i64, name: NameRef, offer: OfferRef) -> cython.bint:
    """Whether it is whole and well formed. If not, it may still give the name."""
    name.length = name.labels = offer.ciphers = offer.extensions = offer.algorithms = 0
    offer.has_name, offer.protocol = False, 0
    stated_end: i64 = hello_end(data, at, end)
    end = min(end, stated_end)
    if at + 39 > end or data[at] != _CLIENT_HELLO:
        return False
    offer.version = be16(data, at + 4)
    ciphers_at: i64 = at + 39 + data[at + 38]  # past the random bytes and the session's id
    at = _past_vector(data, ciphers_at, end)
    if at >= end:
        return False
    offer.ciphers = _add_codes(data, ciphers_at + 2, at, offer, 0)
    at += 1 + data[at]  # the compression methods
    if at == stated_end:  # extensions are optional before TLS 1.3
        return bool(at == end)
    stated_end = _past_vector(data, at, end)
    read_end: i64 = _read_extensions(data, at + 2, min(end, stated_end), name, offer)
    return read_end == stated_end


@cython.cfunc
@cython.nogil
def _read_extensions(data: Bytes, at: i64, end: i64, name: NameRef, offer: OfferRef) -> i64:
    """Returns where the last whole one ends."""
    algorithms_at: i64 = 0
    algorithms_end: i64 = 0
    while _past_vector(data, at + 2, end) <= end:
        kind: cython.int = be16(data, at)
        body: i64 = at + 4
        offer.extensions += _add_codes(data, at, at + 2, offer, offer.ciphers + offer.extensions)
        at = _past_vector(data, at + 2, end)
        if kind == _SERVER_NAME:
            offer.has_name = True
            if _past_vector(data, body + 3, at) <= at and data[body + 2] == 0:  # a host's name
                _read_name(data, body + 5, be16(data, body + 3), name)
        elif kind == _SIGNATURE_ALGORITHMS:
            algorithms_at, algorithms_end = body + 2, at
        elif (
            kind == _APPLICATION_PROTOCOLS and body + 3 < at and 0 < data[body + 2] < at - body - 2
        ):
            offer.protocol = data[body + 3] << 8 | data[body + 2 + data[body + 2]]
        elif kind == _SUPPORTED_VERSIONS:
            offer.version = 0
            place: i64
            for place in range(body + 1, at - 1, 2):
                if not _is_grease(be16(data, place)):
                    offer.version = max(offer.version, be16(data, place))
    offer.algorithms = _add_codes(
        data, algorithms_at, algorithms_end, offer, offer.ciphers + offer.extensions
    )
    return at


@cython.cfunc
@cython.nogil
@cython.inline
def _past_vector(data: Bytes, at: i64, end: i64) -> i64:
    return at + 2 + be16(data, at) if at + 2 <= end else _ENDLESS


@cython.cfunc
@cython.nogil
def _add_codes(data: Bytes, at: i64, end: i64, offer: OfferRef, first: cython.int) -> cython.int:
    count: cython.int = 0
    while at + 2 <= end and first + count < cython.sizeof(offer.codes) // 2:
        offer.codes[first + count] = be16(data, at)
        count += not _is_grease(offer.codes[first + count])
        at += 2
    return count


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_grease(code: cython.int) -> cython.bint:
    """Values that mean nothing, sent at random to keep servers tolerant (RFC 8701)."""
    return code & 0x0F0F == 0x0A0A and code >> 8 == code & 0xFF


@cython.cfunc
@cython.nogil
def _read_name(data: Bytes, at: i64, length: i64, name: NameRef) -> cython.int:
    """One that DNS could not hold, as too long or with an empty label, counts as none."""
    name.length = name.labels = 0
    length -= length > 0 and data[at + length - 1] == ord(".")
    labels: cython.int = 0
    place: cython.int
    for place in range(length if length <= MAX_NAME else 0):
        name.text[place] = data[at + place]
        begins_label: cython.bint = place == 0 or name.text[place - 1] == ord(".")
        if name.text[place] == ord(".") and (begins_label or place == length - 1):
            return 0
        if begins_label:
            name.starts[labels] = place
            labels += 1
    name.length, name.labels = length if labels else 0, labels
    return 0
