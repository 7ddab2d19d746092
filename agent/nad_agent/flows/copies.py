"""Recognises a packet that one interface shows again, as `any`, a bridge or a mirror port does.

With another link header or one hop further on, it is a copy. With the same, its sender may have
repeated it. Whatever doubles a direction of a flow doubles its first packet too, so that one
tells how many copies to expect. A longer run than a mirror gives is the sender's, and so are long
runs of a frame that keeps coming back.
"""

import cython
from cython.cimports.nad_agent._c import (
    NONE,
    Bytes,
    FrameRef,
    be32,
    i64,
    memcpy,
    memory_of,
    prefetch,
    span,
    u32,
    u64,
)
from cython.cimports.nad_agent.decode._packet import WHOLE, PacketRef
from cython.cimports.nad_agent.decode._wire import FIN, LINK_COOKED, LINK_COOKED2, SYN, TCP
from cython.cimports.nad_agent.decode.links import is_outgoing
from cython.cimports.nad_agent.flows._recent import (
    FIRST,
    NUMBERED,
    UNNUMBERED,
    Direction,
    DirectionArray,
    DirectionRef,
    Original,
    OriginalArray,
    OriginalRef,
    hop_limit,
    network_of,
)

from nad_agent.tables.memory import zeroed_table

BUCKET_BITS = cython.declare(cython.int, 10)  # each bucket holds two packets
MOST_REPEATS = cython.declare(cython.int, 15)  # a mirror of eight ports, in both directions
USUAL_REPEATS = cython.declare(cython.int, 2)  # of a frame that keeps coming back, at most
MANY_RECURRENCES = cython.declare(cython.int, 8)
MOST_COPIES_ELSEWHERE = cython.declare(cython.int, 3)  # or forged MACs could hide a flood

# Microseconds by which a copy may follow.
THROUGH_ROUTER = cython.declare(i64, 500_000)
THROUGH_QUEUE = cython.declare(i64, 20_000)
THROUGH_SWITCH = cython.declare(i64, 1500)
AT_ONCE = cython.declare(i64, 100)  # too soon for TCP to have learned of a loss
GAPS_IN_A_PAUSE = cython.declare(i64, 4)  # copies come evenly, so a longer wait ends their run

_SENDER_REPEATS = cython.declare(cython.int, 255)
_ODD = cython.declare(u64, 0x9E3779B97F4A7C15)


class Copies:
    def __init__(self, max_flows: int) -> None:
        self.arrays = (
            zeroed_table((2 << BUCKET_BITS) * cython.sizeof(Original)),
            zeroed_table(2 * max_flows * cython.sizeof(Direction)),
        )
        self.originals = cython.cast(OriginalArray, memory_of(self.arrays[0]))
        self.directions = cython.cast(DirectionArray, memory_of(self.arrays[1]))
        self.latest = cython.address(self.originals[0])
        self.section = 0
        self.has_recurred = False  # the packet that was counted last

    def fingerprint(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> u64:
        """Also fetches ahead for `count`."""
        fingerprint: u64 = _fingerprint(data, frame, packet) + self.section
        prefetch(cython.address(self.originals[_bucket(fingerprint)]))
        return fingerprint

    def count(
        self, data: Bytes, frame: FrameRef, packet: PacketRef, fingerprint: u64
    ) -> cython.int:
        """How many packets the frame adds: 0 if it is a copy of `latest`.

        More than 1 means that the repeats before it were no copies after all.
        """
        is_cooked: cython.bint = frame.link in (LINK_COOKED, LINK_COOKED2)
        bucket: u32 = _bucket(fingerprint)
        seen = cython.declare(Original)
        seen.time, seen.network = packet.time, network_of(cython.address(packet.ends))
        seen.fingerprint, seen.direction = fingerprint ^ fingerprint >> 32, NONE
        seen.vantage = _vantage(data, frame, packet)
        seen.hop_limit = hop_limit(data, frame, packet)
        seen.gap = seen.repeats = 0
        seen.role = FIRST
        seen.copies_left = MOST_COPIES_ELSEWHERE

        original: OriginalRef = cython.address(self.originals[bucket])
        if self.originals[bucket + 1].fingerprint == seen.fingerprint:
            original = cython.address(self.originals[bucket + 1])
        self.latest, self.has_recurred = original, False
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
                self.has_recurred = True
                seen.copies_left = min(255, original.copies_left + MOST_COPIES_ELSEWHERE * count)
        original[0] = seen
        return count

    def assign(
        self, direction: cython.int, packet: PacketRef, is_first: cython.bint
    ) -> cython.void:
        """Note the flow and direction of the packet that was counted last."""
        known: DirectionRef = cython.address(self.directions[direction])
        self.latest.direction = direction
        if is_first:
            known.copies_per_packet = known.copies_of_data = 0
        elif packet.part == WHOLE and packet.identification not in (0, known.identification):
            self.latest.role = NUMBERED
        else:
            self.latest.role = UNNUMBERED
        known.identification = packet.identification
        known.recurrences = min(known.recurrences + 1, MANY_RECURRENCES) if self.has_recurred else 0

    def count_repeat(
        self, original: OriginalRef, packet: PacketRef, was_queued: cython.bint
    ) -> cython.int:
        gap: i64 = _distance(packet.time, original.time)
        unknown = cython.declare(Direction)  # stands in for a flow that ARP does not have
        unknown.copies_per_packet = unknown.copies_of_data = unknown.recurrences = 0
        known: DirectionRef = cython.address(unknown)
        if original.direction != NONE:
            known = cython.address(self.directions[original.direction])
        has_long_runs: cython.bint = (
            max(known.copies_per_packet, known.copies_of_data) > USUAL_REPEATS
        )
        if known.copies_per_packet == _SENDER_REPEATS or (
            has_long_runs and known.recurrences == MANY_RECURRENCES
        ):
            return 1
        if known.copies_per_packet and original.role == UNNUMBERED:
            if gap > THROUGH_QUEUE or original.repeats >= known.copies_per_packet:
                return 1
        elif gap > _longest_delay(original, known, packet, was_queued) or (
            original.role != NUMBERED
            and original.repeats
            and gap > GAPS_IN_A_PAUSE * original.gap + AT_ONCE // 2
        ):
            return 1
        elif original.repeats == MOST_REPEATS:
            known.copies_per_packet = _SENDER_REPEATS
            return MOST_REPEATS + 1
        elif original.role == FIRST:
            known.copies_per_packet = original.repeats + 1
        elif _is_data(packet):
            known.copies_of_data = max(known.copies_of_data, original.repeats + 1)
        original.repeats += 1
        original.time, original.gap = packet.time, max(original.gap, gap)
        return 0


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _bucket(fingerprint: u64) -> u32:
    return 2 * (fingerprint * _ODD >> (64 - BUCKET_BITS))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _longest_delay(
    original: OriginalRef, known: DirectionRef, packet: PacketRef, was_queued: cython.bint
) -> i64:
    """How late a repeat can be a copy."""
    if original.role == FIRST:
        return THROUGH_QUEUE if was_queued or packet.flags & SYN else THROUGH_SWITCH
    if original.role == NUMBERED:
        return THROUGH_QUEUE
    return AT_ONCE if _is_data(packet) or original.repeats < known.copies_of_data else NONE


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_data(packet: PacketRef) -> cython.bint:
    uses_sequence: cython.bint = packet.payload != 0 or packet.flags & FIN != 0
    return uses_sequence and packet.ends.protocol == TCP and packet.part == WHOLE


@cython.cfunc
@cython.nogil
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
@cython.nogil
@cython.inline
def _fingerprint(data: Bytes, frame: FrameRef, packet: PacketRef) -> u64:
    """Of what no switch or router changes. It has no secret, so that every run agrees."""
    at: i64 = packet.transport_at
    size: i64 = min(packet.header + packet.payload, frame.wire - at)
    facts: u64 = cython.cast(u64, packet.identification) << 32 | packet.ends.protocol << 24
    total: u64 = (
        _spread(packet.ends.source.low + 3 * packet.ends.source.high, 1)
        + _spread(packet.ends.destination.low + 3 * packet.ends.destination.high, 2)
        + _spread(facts | frame.interface, 3)
    )
    if packet.ends.version == 0:  # the same claim from another sender is news
        at, size = packet.arp_at, 28
        if packet.source_mac_at >= 0:
            total += be32(data, frame.offset + packet.source_mac_at + 2)
    elif packet.flags & SYN:  # a router may lower the MSS option, and so change the checksum
        size = 16
    elif packet.part != WHOLE:  # the offset tells fragments with the same content apart
        total += 1 + packet.fragment_offset
    # TCP's header tells its segments apart, as far as a timestamp; other packets need content.
    length: i64 = min(size, frame.captured - at, 28 if packet.ends.protocol == TCP else 48)
    return total + _spread(size, 4) + _hash(data, frame.offset + at, length)


@cython.cfunc
@cython.nogil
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
    return _hash(data, frame.offset + at, size) * _ODD >> 48


@cython.cfunc
@cython.nogil
@cython.inline
def _hash(data: Bytes, at: i64, size: i64) -> u64:
    total: u64 = 0
    place: i64
    if size < 8:
        for place in range(at, at + size):
            total = total << 8 | data[place]
        return total
    word = cython.declare(u64)
    start: cython.p_char = cython.cast(cython.p_char, span(data, at, size))
    for place in range(0, size - 8, 8):
        memcpy(cython.address(word), cython.address(start[place]), 8)
        total += _spread(word, 8 + place)
    memcpy(cython.address(word), cython.address(start[size - 8]), 8)  # it may overlap the last
    return total + _spread(word, 5)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _spread(word: u64, place: u64) -> u64:
    """One term of the NH hash (RFC 4418), whose multiplications need not wait for each other."""
    key: u64 = place * cython.cast(u64, 0x1E3779B97F4A7C15)
    low: u64 = cython.cast(u32, word + key)
    return low * cython.cast(u32, (word >> 32) + (key >> 32))


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _distance(one: i64, other: i64) -> i64:
    return max(one - other, other - one)
