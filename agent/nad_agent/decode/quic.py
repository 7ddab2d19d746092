"""Finds a client's Initial packets, and the pieces of its hello in them (RFC 9000, RFC 9369)."""

import cython
from cython.cimports.nad_agent._c import Bytes, be32, i64
from cython.cimports.nad_agent.decode._hello import CryptoFrameRef, InitialRef

from nad_agent.decode.quic_keys import VERSIONS

_VERSION_2 = cython.declare(i64, 0x6B3343CF)
_LONGEST_ID = cython.declare(cython.int, 20)
_LEAST_PAYLOAD = cython.declare(cython.int, 20)  # for the sample that protects the header
_PING = cython.declare(cython.int, 1)  # types of frame; 0 is padding
_ACK = cython.declare(cython.int, 2)
_ACK_WITH_COUNTS = cython.declare(cython.int, 3)
_CRYPTO = cython.declare(cython.int, 6)
_PAST_ANY_END = cython.declare(i64, 1 << 40)
_KNOWN = cython.declare(Bytes, b"".join([version.to_bytes(4) for version in VERSIONS]))


def read_initial(data: Bytes, at: i64, end: i64, initial: InitialRef) -> cython.bint:
    """Whether a whole one lies there."""
    if at + 7 > end or not data[at] & 0x80 or data[at + 5] > _LONGEST_ID:
        return False
    version: i64 = be32(data, at + 1)
    if data[at] >> 4 & 3 != (version == _VERSION_2):
        return False
    initial.start, initial.id_at, initial.id_length = at, at + 6, data[at + 5]
    at = initial.id_at + initial.id_length
    if at >= end:
        return False
    at += 1 + data[at]  # the source's id
    at = _past_number(data, at, end) + _number(data, at, end)  # the token
    initial.number_at = _past_number(data, at, end)
    initial.end = initial.number_at + _number(data, at, end)
    return initial.number_at + _LEAST_PAYLOAD <= initial.end <= end and _is_known(version)


def next_crypto_frame(frames: Bytes, frame: CryptoFrameRef) -> cython.bint:
    """From `frame.end` on. No other frame that an Initial may hold comes before one."""
    at: i64 = frame.end
    end: i64 = len(frames)
    while at < end:
        kind: cython.int = frames[at]
        at += 1
        if kind == _CRYPTO:
            frame.offset = _number(frames, at, end)
            at = _past_number(frames, at, end)
            frame.at = _past_number(frames, at, end)
            frame.end = frame.at + _number(frames, at, end)
            return frame.end <= end
        if kind in (_ACK, _ACK_WITH_COUNTS):
            at = _past_number(frames, _past_number(frames, at, end), end)
            numbers: i64 = 2 + 2 * _number(frames, at, end) + 3 * (kind == _ACK_WITH_COUNTS)
            while numbers and at < end:
                at, numbers = _past_number(frames, at, end), numbers - 1
        elif kind > _PING:
            break
    return False


@cython.cfunc
@cython.nogil
def _is_known(version: i64) -> cython.bint:
    at: i64 = 0
    while at < len(_KNOWN) and be32(_KNOWN, at) != version:
        at += 4
    return at < len(_KNOWN)


@cython.cfunc
@cython.nogil
@cython.inline
def _past_number(data: Bytes, at: i64, end: i64) -> i64:
    """A number's first two bits give its size (RFC 9000, 16)."""
    return at + (1 << (data[at] >> 6)) if at < end else _PAST_ANY_END


@cython.cfunc
@cython.nogil
def _number(data: Bytes, at: i64, end: i64) -> i64:
    stop: i64 = _past_number(data, at, end)
    if stop > end:
        return _PAST_ANY_END
    value: i64 = data[at] & 0x3F
    place: i64
    for place in range(at + 1, stop):
        value = value << 8 | data[place]
    return min(value, _PAST_ANY_END)
