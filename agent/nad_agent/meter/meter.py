"""The meter: decodes each frame, and accounts for it in a flow or as skipped."""

from collections.abc import Callable, Collection

import cython
from cython.cimports.nad_agent._c import Bytes, FrameIndex, FrameRef, i64
from cython.cimports.nad_agent.meter._flow import DatagramRef
from cython.cimports.nad_agent.meter._packet import (
    FIRST_FRAGMENT,
    LATER_FRAGMENT,
    METERED,
    ORPHAN_FRAGMENT,
    Outcomes,
    Packet,
    PacketRef,
    skip_reasons,
)
from cython.cimports.nad_agent.meter.clock import Clock
from cython.cimports.nad_agent.meter.decode import decode
from cython.cimports.nad_agent.meter.dispatch import Dispatch
from cython.cimports.nad_agent.meter.fragments import Fragments
from cython.cimports.nad_agent.meter.placer import Placer
from cython.cimports.nad_agent.meter.table import FlowTable

from nad_agent import HOUR
from nad_agent.capture.frames import Frames
from nad_agent.meter.records import Records
from nad_agent.meter.streams import Batch, Stream


@cython.final
@cython.cclass
class Meter:
    """Calls `on_flows(flows)` and `on_batch(batch)` as it goes, with times on the steady clock."""

    dispatch = cython.declare(Dispatch, visibility="readonly")
    table = cython.declare(FlowTable, visibility="readonly")
    packets = cython.declare(i64, visibility="readonly")
    clock: Clock
    fragments: Fragments
    placer: Placer
    outcomes: Outcomes
    next_hour: i64

    def __init__(
        self,
        max_flows: int,
        on_flows: Callable[[Records], None] | None,
        on_batch: Callable[[Batch], None],
    ) -> None:
        self.clock, self.fragments = Clock(), Fragments()
        self.dispatch = Dispatch(self.clock, max_flows, on_flows, on_batch)
        self.table = FlowTable(max_flows, self.dispatch)
        self.placer = Placer(self.table, self.clock)
        self.next_hour = HOUR

    def watch(self, streams: Collection[Stream]) -> None:
        """Compute these streams, and no others. Call `flush` first if any were wanted before."""
        self.dispatch.watch(streams)

    @property
    def now(self) -> int:
        return self.clock.now

    @property
    def epoch(self) -> int:
        return self.clock.epoch

    @property
    def clock_steps(self) -> int:
        return self.clock.steps

    @property
    def skipped(self) -> dict[str, int]:
        counts = {name: self.outcomes[outcome] for outcome, name in skip_reasons().items()}
        return {name: count for name, count in counts.items() if count}

    def feed(self, frames: Frames) -> None:
        data: Bytes = frames.data
        index: FrameIndex = frames.index
        self.placer.has_many_interfaces = len(frames.interfaces) > 1
        packet = cython.declare(Packet)
        number: cython.Py_ssize_t
        for number in range(len(index)):
            frame: FrameRef = cython.address(index[number])
            time: i64 = self.advance(frame.time)
            outcome: cython.int = decode(data, frame, cython.address(packet))
            if outcome == METERED:
                packet.time = time
                outcome = self.meter_packet(data, frame, cython.address(packet))
            elif packet.arp_at:
                self.dispatch.show_arp(data, frame, cython.address(packet))
            self.outcomes[outcome] += 1
            self.packets += 1

    def tick(self, time: int) -> None:
        """Tell the meter the time on an idle link."""
        if self.clock.is_set:  # the first packet starts the clock, so live and replay agree
            self.advance(time)

    def review_newest(self) -> None:
        """Take now the first snapshots that would otherwise wait for the next packet."""
        self.table.review_newest(self.clock.now)

    def flush(self) -> None:
        self.dispatch.flush_flows()
        self.dispatch.flush_batch(self.clock.now)

    def finish(self) -> None:
        self.dispatch.sampler.refill()
        self.table.finish(self.clock.now)
        self.flush()

    @cython.cfunc
    @cython.inline
    def advance(self, packet_time: i64) -> i64:
        if not self.clock.is_near(packet_time):
            self.follow_jump(packet_time)
        time: i64 = packet_time - self.clock.epoch
        if time > self.clock.now:
            self.run_clock(time)
        return time

    @cython.cfunc
    @cython.inline
    def run_clock(self, time: i64) -> cython.int:
        self.clock.now = time
        while time >= self.next_hour:
            self.table.advance(self.next_hour)
            self.dispatch.flush_batch(self.next_hour)
            self.next_hour += HOUR
        if time >= self.table.next_tick:
            self.table.advance(time)
        return 0

    @cython.cfunc
    def follow_jump(self, packet_time: i64) -> cython.int:
        if not self.clock.is_set:
            self.clock.is_set, self.clock.epoch = True, packet_time
        elif self.clock.is_step(packet_time):
            self.run_clock(self.clock.now + self.clock.silence_before(packet_time))
            self.dispatch.flush_batch(self.clock.now)
            self.clock.step(packet_time)
        return 0

    @cython.cfunc
    @cython.inline
    def meter_packet(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        if packet.splits_tunnel:
            self.fragments.note_tunnel(packet)
        if packet.part == LATER_FRAGMENT:
            outcome: cython.int = self.fragments.place_later(packet)
            if outcome == ORPHAN_FRAGMENT:  # in no row, but a flood of them must be seen
                self.placer.place(data, frame, packet)
            if outcome != METERED:
                return outcome
        outcome = self.placer.place(data, frame, packet)
        if packet.part == FIRST_FRAGMENT:
            self.add_waiting_fragments(data, frame, packet)
        return outcome

    @cython.cfunc
    def add_waiting_fragments(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        datagram: DatagramRef = self.fragments.note_first(packet)
        packet.part = LATER_FRAGMENT
        packet.header = packet.flags = packet.window = 0
        number: cython.int
        for number in range(datagram.waiting):
            packet.payload = datagram.waiting_sizes[number]
            self.outcomes[ORPHAN_FRAGMENT] -= 1
            outcome: cython.int = self.placer.place(data, frame, packet)
            self.outcomes[outcome] += 1
        datagram.waiting = 0
        return 0
