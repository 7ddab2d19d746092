"""The meter: decodes each frame, and accounts for it in a flow or as skipped."""

from array import array
from collections.abc import Callable, Collection

import cython
from cython.cimports.nad_agent._c import Bytes, Frame, FrameIndex, FrameRef, Times, i64, u64
from cython.cimports.nad_agent.decode._packet import (
    DUPLICATE,
    FIRST_FRAGMENT,
    LATER_FRAGMENT,
    METERED,
    ORPHAN_FRAGMENT,
    WHOLE,
    Outcomes,
    Packet,
    PacketRef,
    skip_reasons,
)
from cython.cimports.nad_agent.decode.packets import decode
from cython.cimports.nad_agent.flows._decoded import DECODED_AHEAD, DecodedFrames, DecodedRef
from cython.cimports.nad_agent.flows._recent import DatagramRef, network_of
from cython.cimports.nad_agent.flows.assembler import FlowAssembler
from cython.cimports.nad_agent.flows.clock import Clock
from cython.cimports.nad_agent.flows.copies import Copies
from cython.cimports.nad_agent.flows.dispatch import Dispatch
from cython.cimports.nad_agent.flows.fragments import Fragments
from cython.cimports.nad_agent.flows.keys import flow_key
from cython.cimports.nad_agent.flows.table import FlowTable
from cython.cimports.nad_agent.tables._keys import KeyRef

from nad_agent import HOUR
from nad_agent.capture.frames import Frames
from nad_agent.flows.records import Records
from nad_agent.flows.streams import Batch, Stream

LOOKAHEAD = cython.declare(cython.Py_ssize_t, 8)  # frames that must bear out a leap in time
LONGEST_QUIET = 2 * HOUR  # with no frame, or the capture has a gap; a lone gadget may poll hourly
_LONGEST_QUIET = cython.declare(i64, LONGEST_QUIET)
_HOUR = cython.declare(i64, HOUR)


@cython.final
@cython.cclass
class Meter:
    """Calls `on_flows(flows)` and `on_batch(batch)` as it goes, with times on the steady clock."""

    dispatch = cython.declare(Dispatch, visibility="readonly")
    table = cython.declare(FlowTable, visibility="readonly")
    packets = cython.declare(i64, visibility="readonly")
    arp_packets = cython.declare(i64, visibility="readonly")
    clock: Clock
    copies: Copies
    fragments: Fragments
    assembler: FlowAssembler
    outcomes: Outcomes
    decoded: DecodedFrames
    next_hour: i64
    held: list[Frames]  # from a leap in time on, until enough frames have followed it

    def __init__(
        self,
        max_flows: int,
        on_flows: Callable[[Records], None] | None,
        on_batch: Callable[[Batch], None],
    ) -> None:
        self.clock, self.fragments = Clock(), Fragments()
        self.dispatch = Dispatch(self.clock, max_flows, on_flows, on_batch)
        self.table = FlowTable(max_flows, self.dispatch)
        self.copies = Copies(max_flows)
        self.assembler = FlowAssembler(self.table, self.clock, self.copies)
        self.next_hour = HOUR
        self.held = []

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
        if len(frames.index):
            self._meter_batches([*self.held, frames], None)

    def tick(self, time: int) -> None:
        """Tell the meter the time on an idle link."""
        self._meter_batches(self.held, [time])
        if self.clock.is_set:  # the first packet starts the clock, so live and replay agree
            self.advance(time)

    def flush(self) -> None:
        self.dispatch.flush_flows()
        self.dispatch.flush_batch(self.clock.now)

    def finish(self) -> None:
        self._meter_batches(self.held, [])
        for reader in self.dispatch.readers.values():
            reader.finish()
        with cython.nogil:
            self.table.finish(self.clock.now)
        self.flush()

    def _meter_batches(self, batches: list[Frames], last_times: list[int] | None) -> None:
        """With `last_times`, nothing else follows the batches, and none is held back."""
        self.held = []
        for number, frames in enumerate(batches):
            rest = batches[number + 1 :]
            later = [time for each in rest for time in each.index["time"][:LOOKAHEAD].tolist()]
            done = self.meter_batch(frames, later + (last_times or []), last_times is None)
            if done < len(frames.index):
                unmetered = frames._replace(index=frames.index[done:])
                self.held = [each.owned() for each in (unmetered, *rest)]
                return

    @cython.cfunc
    def meter_batch(
        self, frames: Frames, later: list[int], may_wait: cython.bint
    ) -> cython.Py_ssize_t:
        """Returns how many were metered: all, unless a leap in time must wait for more."""
        data: Bytes = frames.data
        index: FrameIndex = frames.index
        later_times: Times = array("q", later)
        self.assembler.has_many_interfaces = len(frames.interfaces) > 1
        self.copies.section = frames.section
        with cython.nogil:
            return self.meter_frames(data, index, later_times, may_wait)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def meter_frames(
        self, data: Bytes, index: FrameIndex, later_times: Times, may_wait: cython.bint
    ) -> cython.Py_ssize_t:
        count: cython.Py_ssize_t = len(index)
        number: cython.Py_ssize_t
        after: cython.Py_ssize_t
        for number in range(count):
            if number % DECODED_AHEAD == 0:
                self.decode_ahead(data, index, number)
            frame: FrameRef = cython.address(index[number])
            if self.clock.is_leap(frame.time):
                known: cython.Py_ssize_t = count + len(later_times)
                for after in range(number + 1, min(number + 1 + LOOKAHEAD, known)):
                    later: i64 = index[after].time if after < count else later_times[after - count]
                    if self.clock.disproves(later, frame.time):
                        self.step_clock(frame.time)  # no time passes, and `later` undoes it
                        break
                else:
                    if may_wait and number + LOOKAHEAD >= known:
                        return number
            decoded: DecodedRef = cython.address(self.decoded[number % DECODED_AHEAD])
            outcome: cython.int = self.meter_frame(data, frame, decoded)
            self.outcomes[outcome] += 1
            self.packets += 1
        return count

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1, check=False)
    def decode_ahead(self, data: Bytes, index: FrameIndex, first: cython.Py_ssize_t) -> cython.int:
        count: cython.Py_ssize_t = min(DECODED_AHEAD, len(index) - first)
        number: cython.Py_ssize_t
        for number in range(count):
            decoded: DecodedRef = cython.address(self.decoded[number])
            frame: FrameRef = cython.address(index[first + number])
            packet: PacketRef = cython.address(decoded.packet)
            decoded.outcome = decode(data, frame, packet, cython.address(decoded.arp))
        for number in range(count):
            decoded = cython.address(self.decoded[number])
            if decoded.outcome == METERED:
                frame, packet = (
                    cython.address(index[first + number]),
                    cython.address(decoded.packet),
                )
                decoded.key = flow_key(cython.address(packet.ends))
                decoded.fingerprint = self.copies.fingerprint(data, frame, packet)
        for number in range(count):
            decoded = cython.address(self.decoded[number])
            if decoded.outcome == METERED:
                decoded.hashed = self.table.index.warm_bucket(cython.address(decoded.key))
        for number in range(count):
            if self.decoded[number].outcome == METERED:
                self.table.warm_look_up(self.decoded[number].hashed)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1, check=False)
    def meter_frame(self, data: Bytes, frame: FrameRef, decoded: DecodedRef) -> cython.int:
        packet: PacketRef = cython.address(decoded.packet)
        packet.time = self.advance(frame.time)
        if self.clock.now - self.clock.frames_until > _LONGEST_QUIET:
            self.dispatch.flush_batch(self.clock.now)
            self.clock.frames_since = self.clock.now
        self.clock.frames_until = self.clock.now
        if packet.arp_at:
            arp: PacketRef = cython.address(decoded.arp)
            arp.time = packet.time
            self.arp_packets += decoded.outcome != METERED
            fingerprint: u64 = self.copies.fingerprint(data, frame, arp)
            for _ in range(self.copies.count(data, frame, arp, fingerprint)):
                self.dispatch.show_arp(data, frame, arp)
        if decoded.outcome != METERED:
            return decoded.outcome
        times: cython.int = self.copies.count(data, frame, packet, decoded.fingerprint)
        if times == 1 and packet.part == WHOLE and not packet.splits_tunnel:
            key: KeyRef = cython.address(decoded.key)
            return self.assembler.place_by_key(data, frame, packet, key, decoded.hashed)
        return self.meter_times(data, frame, packet, times)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def meter_times(
        self, data: Bytes, frame: FrameRef, packet: PacketRef, count: cython.int
    ) -> cython.int:
        """Skip a copy, or count the packet along with the repeats that were taken for copies."""
        if count == 0:
            network: u64 = self.copies.latest.network
            if network != network_of(cython.address(packet.ends)):
                self.assembler.aliases.note_copy(packet, network)
            return DUPLICATE
        for _ in range(count - 1):
            repeat: Packet = packet[0]
            outcome: cython.int = self.meter_packet(data, frame, cython.address(repeat))
            self.outcomes[outcome] += 1
            self.outcomes[DUPLICATE] -= 1
        return self.meter_packet(data, frame, packet)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1, check=True)
    def advance(self, packet_time: i64) -> i64:
        if not self.clock.is_near(packet_time):
            self.follow_jump(packet_time)
        time: i64 = packet_time - self.clock.epoch
        if time > self.clock.now:
            self.run_clock(time)
        return time

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1, check=False)
    def run_clock(self, time: i64) -> cython.int:
        self.clock.now = time
        while time >= self.next_hour:
            self.table.advance(self.next_hour)
            self.dispatch.flush_batch(self.next_hour)
            self.next_hour += _HOUR
        if time >= self.table.next_tick:
            self.table.advance(time)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def follow_jump(self, packet_time: i64) -> cython.int:
        if not self.clock.is_set:
            self.clock.is_set, self.clock.epoch = True, packet_time
        elif self.clock.is_step(packet_time):
            self.run_clock(self.clock.now + self.clock.silence_before(packet_time))
            self.step_clock(packet_time)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def step_clock(self, packet_time: i64) -> cython.int:
        self.dispatch.flush_batch(self.clock.now)
        self.clock.step(packet_time)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def meter_packet(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        if packet.splits_tunnel:
            self.fragments.note_tunnel(packet)
        if packet.part == LATER_FRAGMENT:
            outcome: cython.int = self.fragments.place_later(frame, packet)
            if outcome == ORPHAN_FRAGMENT:  # in no row, but a flood of them must be seen
                self.assembler.place(data, frame, packet)
            if outcome != METERED:
                return outcome
        if packet.part == FIRST_FRAGMENT:
            return self.meter_first_fragment(data, frame, packet)
        return self.assembler.place(data, frame, packet)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def meter_first_fragment(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        """And the later ones that have waited for it."""
        datagram: DatagramRef = self.fragments.note_first(packet)
        first_outcome: cython.int = self.assembler.place(data, frame, packet)
        packet.part = LATER_FRAGMENT
        packet.header = packet.flags = packet.window = 0
        resized: Frame = frame[0]
        number: cython.int
        for number in range(datagram.waiting):
            packet.payload = datagram.waiting_sizes[number]
            resized.wire = packet.payload + datagram.waiting_overheads[number]
            self.outcomes[ORPHAN_FRAGMENT] -= 1
            outcome: cython.int = self.assembler.place(data, cython.address(resized), packet)
            self.outcomes[outcome] += 1
        datagram.waiting = 0
        return first_outcome
