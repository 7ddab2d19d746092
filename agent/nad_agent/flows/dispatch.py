"""Fills the streams that are wanted, and hands on their batches and the finished flows."""

from collections.abc import Callable, Collection

import cython
from cython.cimports.nad_agent._c import NONE, Bytes, FrameRef, i64, u32
from cython.cimports.nad_agent.decode._dns import DNS_PORT
from cython.cimports.nad_agent.decode._packet import PacketRef
from cython.cimports.nad_agent.decode._wire import TCP
from cython.cimports.nad_agent.flows import roles
from cython.cimports.nad_agent.flows._flow import (
    ALL_PACKETS,
    ARP_FRAMES,
    DATA_PACKETS,
    DNS_PACKETS,
    INCREMENTS,
    NON_TCP_PACKETS,
    OPENING_PACKETS,
    REVIEWS,
    ActivityRef,
    Counts,
    CountsRef,
    FlowRef,
    PacketInFlowRef,
)
from cython.cimports.nad_agent.flows._subscribers import MAX_READERS, Subscribers, SubscribersRef
from cython.cimports.nad_agent.flows.clock import Clock
from cython.cimports.nad_agent.flows.increments import (
    collect_increment,
    has_increment,
    note_activity,
)
from cython.cimports.nad_agent.flows.outbox import Outbox
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.flows.statistics import end_burst
from cython.cimports.nad_agent.tables._keys import Key, make_key
from cython.cimports.nad_agent.tables.slots import Index

from nad_agent.flows.outbox import FLOW
from nad_agent.flows.records import Records
from nad_agent.flows.streams import ACTIVITY, Batch, Stream

HANDSHAKE_PACKETS = cython.declare(u32, 3)


class Dispatch:
    of_packets: list[Subscribers]  # by the sum of the interests that a packet meets

    def __init__(
        self,
        clock: Clock,
        max_flows: int,
        on_flows: Callable[[Records], None] | None,
        on_batch: Callable[[Batch], None],
    ) -> None:
        self.clock, self.max_flows = clock, max_flows
        self.on_flows, self.on_batch = on_flows, on_batch
        self.flows = Outbox(FLOW, 2048)
        self.activity = Outbox(ACTIVITY.record_type, ACTIVITY.capacity)
        self.readers: dict[str, Reader] = {}
        self.written = 0
        self.is_finishing = False
        self.watch(())
        self.set_exempt(())

    def set_exempt(self, channels: Collection[tuple[int, int, int]]) -> None:
        """Hide flows from every stream, by 128-bit source and destination, and port."""
        self.exempt = Index(len(channels) + 1)
        key = cython.declare(Key)
        for source, destination, port in channels:
            key.one.high, key.one.low = divmod(source, 1 << 64)
            key.other.high, key.other.low = divmod(destination, 1 << 64)
            key.rest = port
            self.exempt.add(cython.address(key))

    def watch(self, streams: Collection[Stream]) -> None:
        wanted = {stream.name: stream for stream in streams}
        self.is_watching = bool(wanted)
        self.wants_activity = ACTIVITY.name in wanted
        former, self.readers = self.readers, {}
        for name, stream in wanted.items():
            if stream.reader:
                reader: Reader = former.get(name) or stream.reader(stream, self.max_flows)
                reader.configure(stream.options)
                self.readers[name] = reader
        self.wants_packets = False
        interests: cython.int
        for interests in range(ALL_PACKETS):
            self.of_packets[interests] = _subscribers(
                self.readers.values(), interests | ALL_PACKETS
            )
            self.wants_packets |= self.of_packets[interests].count > 0
        self.of_arp = _subscribers(self.readers.values(), ARP_FRAMES)
        self.of_reviews = _subscribers(self.readers.values(), REVIEWS)
        self.of_increments = _subscribers(self.readers.values(), INCREMENTS)
        self.wants_increments = self.wants_activity or self.of_increments.count > 0

    def show_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        subscribers: SubscribersRef = cython.address(self.of_packets[_interests_in(placed)])
        if not subscribers.count or placed.flow.is_copy or self.is_exempt(placed.flow):
            return 0
        is_full: cython.bint = False
        number: cython.int
        for number in range(subscribers.count):
            reader: cython.p_void = subscribers.readers[number]
            cython.cast(Reader, reader).on_packet(data, placed)
            is_full |= cython.cast(Reader, reader).outbox.is_full()
        return self.flush_batch(placed.now) if is_full else 0

    def show_arp(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        is_full: cython.bint = False
        number: cython.int
        for number in range(self.of_arp.count):
            reader: cython.p_void = self.of_arp.readers[number]
            cython.cast(Reader, reader).on_arp(data, frame, packet, self.clock.now)
            is_full |= cython.cast(Reader, reader).outbox.is_full()
        return self.flush_batch(self.clock.now) if is_full else 0

    def warm(self, flow: FlowRef) -> cython.void:
        number: cython.int
        for number in range(self.of_increments.count if has_increment(flow) else 0):
            cython.cast(Reader, self.of_increments.readers[number]).warm(flow)

    def review(self, flow: FlowRef, now: i64) -> cython.int:
        if self.is_watched(flow):
            self.count_increment(flow, now, False)
            self.show_review(flow, now, False)
        return 0

    def end_reviews(self, now: i64) -> cython.int:
        """All flows that are due now have been counted."""
        number: cython.int
        for number in range(self.of_increments.count):
            reader: cython.p_void = self.of_increments.readers[number]
            while cython.cast(Reader, reader).after_reviews(now, self.activity.count):
                self.flush_batch(now)
        return 0

    def write(self, flow: FlowRef, now: i64) -> cython.int:
        """The flow's row is complete."""
        if self.is_watched(flow):
            if not self.is_finishing:
                self.count_increment(flow, now, True)
                self.end_reviews(now)
            self.show_review(flow, now, True)
        if flow.is_copy or flow.ends.headless:
            return 0
        self.written += 1
        if self.on_flows is not None:
            copy: FlowRef = cython.cast(FlowRef, self.flows.place())
            copy[0] = flow[0]
            end_burst(cython.address(copy.row))
            if self.flows.is_full():
                self.flush_flows()
        return 0

    def is_watched(self, flow: FlowRef) -> cython.int:
        return self.is_watching and not (flow.is_copy or flow.is_reply or self.is_exempt(flow))

    def is_exempt(self, flow: FlowRef) -> cython.bint:
        if self.exempt.size == 0:
            return False
        out: Key = make_key(flow.ends.source, flow.ends.destination, flow.ends.destination_port)
        back: Key = make_key(flow.ends.destination, flow.ends.source, flow.ends.source_port)
        return (
            self.exempt.find(cython.address(out)) != NONE
            or self.exempt.find(cython.address(back)) != NONE
        )

    def count_increment(self, flow: FlowRef, now: i64, is_final: cython.bint) -> cython.int:
        readers: SubscribersRef = cython.address(self.of_increments)
        if not (self.wants_increments and has_increment(flow)):
            return 0
        number: cython.int
        if roles.should_turn(flow):
            for number in range(readers.count):
                cython.cast(Reader, readers.readers[number]).before_turn(flow)
            roles.turn(flow)
        increment = cython.declare(Counts)
        counts: CountsRef = cython.address(increment)
        facts: u32 = collect_increment(flow, now, counts)
        if self.wants_activity and (facts or counts.packets_out + counts.packets_in):
            activity: ActivityRef = cython.cast(ActivityRef, self.activity.place())
            note_activity(flow, counts, activity)
            activity.new_facts = facts
            if self.activity.is_full():
                self.flush_batch(now)
        for number in range(readers.count):
            reader: cython.p_void = readers.readers[number]
            if cython.cast(Reader, reader).on_increment(flow, counts, facts, now, is_final):
                self.end_reviews(now)
        return 0

    def show_review(self, flow: FlowRef, now: i64, is_final: cython.bint) -> cython.int:
        is_full: cython.bint = False
        number: cython.int
        for number in range(self.of_reviews.count):
            reader: cython.p_void = self.of_reviews.readers[number]
            cython.cast(Reader, reader).on_review(flow, now, is_final)
            is_full |= cython.cast(Reader, reader).outbox.is_full()
        return self.flush_batch(now) if is_full else 0

    def flush_flows(self) -> cython.int:
        if self.on_flows is not None and self.flows.count:
            self.on_flows(self.flows.take())
        return 0

    def flush_batch(self, now: i64) -> cython.int:
        records = {ACTIVITY.name: self.activity.take()}
        for reader in self.readers.values():
            records |= reader.end_batch()
        clock: Clock = self.clock
        self.on_batch(Batch(records, now, clock.epoch, clock.frames_since, clock.frames_until))
        return 0


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _interests_in(placed: PacketInFlowRef) -> cython.int:
    ends = cython.address(placed.packet.ends)
    return (
        (NON_TCP_PACKETS if ends.protocol != TCP else 0)
        | (OPENING_PACKETS if placed.flow.row.gap.count < HANDSHAKE_PACKETS else 0)
        | (DATA_PACKETS if placed.packet.payload else 0)
        | (DNS_PACKETS if DNS_PORT in (ends.source_port, ends.destination_port) else 0)
    )


@cython.cfunc
def _subscribers(readers: Collection[Reader], interest: cython.int) -> Subscribers:
    subscribers = cython.declare(Subscribers)
    subscribers.count = 0
    reader: Reader
    for reader in readers:
        if reader.interests & interest:
            assert subscribers.count < MAX_READERS
            subscribers.readers[subscribers.count] = cython.cast(cython.p_void, reader)
            subscribers.count += 1
    return subscribers
