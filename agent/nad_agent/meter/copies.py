"""Recognises a packet that one interface shows again, as `any`, a bridge or a mirror port does.

With another link header or one hop further on, it is a copy. With the same, its sender may have
repeated it. Whatever doubles a direction of a flow doubles its first packet too, so that one
tells how many copies to expect. Nothing shows a frame four times: such a run is the sender's.
"""

import cython
import numpy as np
from cython.cimports.nad_agent._c import (
    Bytes,
    FrameRef,
    be16,
    be32,
    i64,
    memcpy,
    memory_of,
    memset,
    u32,
    u64,
)
from cython.cimports.nad_agent.meter._flow import NONE
from cython.cimports.nad_agent.meter._packet import WHOLE, PacketRef
from cython.cimports.nad_agent.meter._recent import Original, OriginalArray, OriginalRef
from cython.cimports.nad_agent.meter._wire import FIN, LINK_COOKED, LINK_COOKED2, SYN, TCP
from cython.cimports.nad_agent.meter.aliases import network_of
from cython.cimports.nad_agent.meter.links import hop_limit, is_outgoing

BUCKET_BITS = cython.declare(cython.int, 12)  # each bucket holds two packets
MOST_REPEATS = cython.declare(cython.int, 2)
MOST_COPIES_ELSEWHERE = cython.declare(cython.int, 3)  # or forged MACs could hide a flood

# Microseconds by which a copy may follow.
THROUGH_ROUTER = cython.declare(i64, 500_000)
THROUGH_QUEUE = cython.declare(i64, 20_000)
THROUGH_SWITCH = cython.declare(i64, 1500)
AT_ONCE = cython.declare(i64, 100)  # too soon for TCP to have learned of a loss

_SENDER_REPEATS = cython.declare(cython.int, 255)
_ODD = cython.declare(u64, 0x9E3779B97F4A7C15)


class Copies:
    def __init__(self, max_flows: int) -> None:
        self.array = np.zeros(((2 << BUCKET_BITS) + 1) * cython.sizeof(Original), np.uint8)
        self.originals = cython.cast(OriginalArray, memory_of(self.array))
        self.latest = cython.address(self.originals[0])
        self.copies_per_packet = np.zeros(2 * max_flows, np.uint8)  # by direction
        self.section = 0

    def count(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        """How many packets the frame adds: 0 if it is a copy of `latest`.

        More than 1 means that the repeats before it were no copies after all.
        """
        is_cooked: cython.bint = frame.link in (LINK_COOKED, LINK_COOKED2)
        if packet.source_mac_at < 0 and not (packet.wrapped or is_cooked):  # point to point
            self.latest = cython.address(self.originals[2 << BUCKET_BITS])  # in no bucket
            return 1
        fingerprint: u64 = _mix(_fingerprint(data, frame, packet), self.section)
        bucket: u32 = 2 * (fingerprint >> (64 - BUCKET_BITS))
        seen = cython.declare(Original)
        seen.time, seen.network = packet.time, network_of(cython.address(packet.ends))
        seen.fingerprint, seen.direction = cython.cast(u32, fingerprint), NONE
        seen.vantage = _vantage(data, frame, packet)
        seen.hop_limit = hop_limit(data, frame, packet)
        seen.gap = seen.repeats = seen.is_first = 0
        seen.copies_left = MOST_COPIES_ELSEWHERE

        original: OriginalRef = cython.address(self.originals[bucket])
        if self.originals[bucket + 1].fingerprint == seen.fingerprint:
            original = cython.address(self.originals[bucket + 1])
        self.latest = original
        count: cython.int = 1
        if original.fingerprint != seen.fingerprint:
            self.originals[bucket + 1] = original[0]
        elif _distance(seen.time, original.time) <= THROUGH_ROUTER:
            was_queued: cython.bint = is_outgoing(data, frame)
            if _is_elsewhere(original, cython.address(seen), is_cooked):
                if was_queued:  # a broadcast leaves by every port
                    return 0
                if original.copies_left:
                    original.copies_left -= 1
                    return 0
            elif original.network == seen.network and original.hop_limit == seen.hop_limit:
                count = self.count_repeat(original, packet, was_queued)
                if count == 0:
                    return 0
                seen.copies_left = min(255, original.copies_left + MOST_COPIES_ELSEWHERE * count)
        original[0] = seen
        return count

    def assign(self, direction: cython.int, is_first: cython.bint) -> cython.int:
        """Note the flow and direction of the packet that was counted last."""
        self.latest.direction, self.latest.is_first = direction, is_first
        if is_first:
            self.copies_per_packet[direction] = 0
        return 0

    def count_repeat(
        self, original: OriginalRef, packet: PacketRef, was_queued: cython.bint
    ) -> cython.int:
        gap: i64 = _distance(packet.time, original.time)
        has_flow: cython.bint = original.direction != NONE
        is_first: cython.bint = original.is_first or not has_flow
        expected: cython.int = self.copies_per_packet[original.direction] if has_flow else 0
        if expected == _SENDER_REPEATS:
            return 1
        if expected and not is_first:
            if gap > THROUGH_QUEUE or original.repeats >= expected:
                return 1
        elif gap > _patience(packet, is_first, was_queued) or (
            original.repeats and gap > 4 * original.gap + AT_ONCE // 2  # the run is over
        ):
            return 1
        elif original.repeats == MOST_REPEATS:
            if has_flow:
                self.copies_per_packet[original.direction] = _SENDER_REPEATS
            return MOST_REPEATS + 1
        elif original.is_first:
            self.copies_per_packet[original.direction] = original.repeats + 1
        original.repeats += 1
        original.time, original.gap = packet.time, max(original.gap, gap)
        return 0


@cython.cfunc
@cython.exceptval(check=False)
def _patience(packet: PacketRef, is_first: cython.bint, was_queued: cython.bint) -> i64:
    """How late a repeat can be a copy, where none is expected."""
    if is_first:
        return THROUGH_QUEUE if was_queued or packet.flags & SYN else THROUGH_SWITCH
    if was_queued and packet.identification:
        return THROUGH_QUEUE
    uses_sequence: cython.bint = packet.payload != 0 or packet.flags & FIN != 0
    is_segment: cython.bint = packet.ends.protocol == TCP and packet.part == WHOLE
    return AT_ONCE if is_segment and uses_sequence else NONE


@cython.cfunc
@cython.exceptval(check=False)
def _is_elsewhere(original: OriginalRef, seen: OriginalRef, is_cooked: cython.bint) -> cython.bint:
    """Whether the same packet is now at another point of its way."""
    hops: cython.int = original.hop_limit - seen.hop_limit
    if original.network == seen.network:
        return original.vantage != seen.vantage or hops == 1
    if hops:
        return hops in (-1, 1)
    if original.network and seen.network:  # two networks that use the same addresses
        return False
    # A tag or a tunnel was put on or taken off.
    return is_cooked or _distance(seen.time, original.time) <= AT_ONCE


@cython.cfunc
@cython.inline
def _fingerprint(data: Bytes, frame: FrameRef, packet: PacketRef) -> u64:
    """Of what no switch or router changes. It has no secret, so that every run agrees."""
    at: i64 = packet.transport_at
    size: i64 = packet.header + packet.payload
    place: u64 = packet.identification
    if packet.ends.version == 0:
        at, size = packet.arp_at, 28
        if packet.source_mac_at >= 0:  # the same claim from another sender is news
            place = be32(data, frame.offset + packet.source_mac_at + 2)
    elif packet.flags & SYN:  # a router may lower the MSS option
        size = 16
    elif packet.part != WHOLE:  # the offset tells fragments with the same content apart
        offset_at: i64 = packet.ip_at + 6 if packet.ends.version == 4 else at - 6
        place |= cython.cast(u64, be16(data, frame.offset + offset_at)) << 32
    words = cython.declare(cython.ulonglong[6])
    _copy(words, 48, data, frame.offset + at, min(size, frame.captured - at))
    total: u64 = _mix(packet.ends.source.low, packet.ends.source.high * _ODD + place)
    total += _mix(packet.ends.destination.low + _ODD, packet.ends.destination.high * _ODD) * 3
    total = _mix(total, size << 24 | packet.ends.protocol << 16 | frame.interface)
    number: cython.int
    for number in range(6):
        total = _mix(total, words[number])
    return total


@cython.cfunc
@cython.inline
def _vantage(data: Bytes, frame: FrameRef, packet: PacketRef) -> u32:
    at: i64 = packet.source_mac_at
    size: i64 = 6 if at >= 0 else 0
    if frame.link == LINK_COOKED:  # direction, device type and sender
        at, size = 0, 12
    elif frame.link == LINK_COOKED2:  # device, direction and sender
        at, size = 4, 14
    elif packet.ethernet_at >= 0:
        at, size = packet.ethernet_at, 12
    words = cython.declare(cython.ulonglong[2])
    _copy(words, 16, data, frame.offset + at, size)
    return _mix(_mix(0, words[0]), words[1]) >> 48


@cython.cfunc
@cython.inline
def _copy(words: cython.p_ulonglong, room: i64, data: Bytes, at: i64, size: i64) -> cython.int:
    """Fill `room` bytes, with zeros after the first `size`."""
    memset(words, 0, room)
    size = min(size, room)
    if size > 0:
        if at + size > len(data):
            raise IndexError("a frame lies outside its batch")
        memcpy(words, cython.address(data[at]), size)
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mix(total: u64, word: u64) -> u64:
    total = (total ^ word) * _ODD
    return total ^ total >> 32


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _distance(one: i64, other: i64) -> i64:
    return max(one - other, other - one)
