"""The meter: puts each packet in its flow, on a clock made of packet times."""

from collections.abc import Callable

import cython
from cython.cimports.nad_agent._c import SECOND, Bytes, FrameIndex, FrameRef, i64, memset, u32
from cython.cimports.nad_agent.meter import _flow as known
from cython.cimports.nad_agent.meter._flow import (
    NONE,
    ROW_SECONDS,
    DatagramRef,
    EndRef,
    Flow,
    FlowRef,
    Row,
)
from cython.cimports.nad_agent.meter._packet import (
    DUPLICATE,
    FIRST_FRAGMENT,
    LATER_FRAGMENT,
    METERED,
    ORPHAN_FRAGMENT,
    Key,
    Outcomes,
    Packet,
    PacketRef,
)
from cython.cimports.nad_agent.meter._wire import ACK, SYN, TCP
from cython.cimports.nad_agent.meter.clock import Clock
from cython.cimports.nad_agent.meter.conversation import follow, starts_anew
from cython.cimports.nad_agent.meter.decode import decode, decode_quote
from cython.cimports.nad_agent.meter.dispatch import Dispatch
from cython.cimports.nad_agent.meter.fragments import Fragments
from cython.cimports.nad_agent.meter.keys import (
    flow_key,
    goes_backward,
    is_icmp_error,
    locate,
    orient,
)
from cython.cimports.nad_agent.meter.statistics import begin_row, count_packet
from cython.cimports.nad_agent.meter.table import FlowTable
from cython.cimports.nad_agent.meter.translation import Translations

from nad_agent.capture.frames import Frames
from nad_agent.meter.records import Records

SKIP_REASONS = (  # in the order of the outcomes in `_packet.pxd`, after METERED
    "not_ip",
    "unknown_link_type",
    "encrypted_wifi",
    "truncated_header",
    "malformed_header",
    "nested_too_deep",
    "orphan_fragment",
    "tunnel_fragment",
    "duplicate",
)

FIRST_BURST = cython.declare(u32, 256)  # packets that earn a flow a review out of turn


@cython.final
@cython.cclass
class Meter:
    """Calls `on_flows(flows)` and `on_observations(snapshots, handshakes, now)` as it goes.

    Times in those records are on a steady clock, which never steps back and starts at 0.
    Adding `epoch` gives packet time; observations are handed on before it changes.
    """

    dispatch = cython.declare(Dispatch, visibility="readonly")
    table = cython.declare(FlowTable, visibility="readonly")
    packets = cython.declare(i64, visibility="readonly")
    clock: Clock
    fragments: Fragments
    translations: Translations
    outcomes: Outcomes
    has_many_interfaces: cython.bint

    def __init__(
        self,
        max_flows: int,
        on_flows: Callable[[Records], None] | None,
        on_observations: Callable[[Records, Records, int], None],
    ) -> None:
        self.dispatch = Dispatch(on_flows, on_observations)
        self.table = FlowTable(max_flows, self.dispatch)
        self.fragments, self.translations = Fragments(), Translations()
        self.clock = Clock()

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
        counts = [self.outcomes[number + 1] for number in range(len(SKIP_REASONS))]
        return {name: count for name, count in zip(SKIP_REASONS, counts, strict=True) if count}

    def feed(self, frames: Frames) -> None:
        data: Bytes = frames.data
        index: FrameIndex = frames.index
        self.has_many_interfaces = len(frames.interfaces) > 1
        packet = cython.declare(Packet)
        number: cython.Py_ssize_t
        for number in range(len(index)):
            frame: FrameRef = cython.address(index[number])
            time: i64 = self.advance(frame.time)
            outcome: cython.int = decode(data, frame, cython.address(packet))
            if outcome == METERED:
                packet.time = time
                outcome = self.meter_packet(data, frame, cython.address(packet))
            self.outcomes[outcome] += 1
            self.packets += 1

    def tick(self, time: int) -> None:
        """Tell the meter the time on an idle link."""
        if self.clock.is_set:  # the first packet starts the clock, so live and replay agree
            self.advance(time)

    def hurry(self) -> None:
        """Take now the first snapshots that would otherwise wait for the next packet."""
        self.table.review_newest(self.clock.now)

    def flush(self) -> None:
        self.dispatch.flush_flows()
        self.dispatch.flush_observations(self.clock.now)

    def finish(self) -> None:
        self.table.finish(self.clock.now)
        self.flush()

    @cython.cfunc
    @cython.inline
    def advance(self, packet_time: i64) -> i64:
        if not self.clock.is_near(packet_time):
            self.follow_jump(packet_time)
        time: i64 = packet_time - self.clock.epoch
        if time > self.clock.now:
            self.clock.now = time
            if time >= self.table.next_tick:
                self.table.advance(time)
        return time

    @cython.cfunc
    def follow_jump(self, packet_time: i64) -> cython.int:
        if not self.clock.is_set:
            self.clock.is_set, self.clock.epoch = True, packet_time
        elif self.clock.is_step(packet_time):
            self.clock.now += self.clock.silence_before(packet_time)
            self.table.advance(self.clock.now)
            self.dispatch.flush_observations(self.clock.now)
            self.clock.step(packet_time)
        return 0

    @cython.cfunc
    @cython.inline
    def meter_packet(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        if self.has_many_interfaces:
            self.translations.note_link(frame)
        if packet.splits_tunnel:
            self.fragments.note_tunnel(packet)
        if packet.part == LATER_FRAGMENT:
            outcome: cython.int = self.fragments.place_later(packet)
            if outcome == ORPHAN_FRAGMENT:  # in no row, but a flood of them must be seen
                self.add_to_flow(data, frame, packet)
            if outcome != METERED:
                return outcome
        outcome = self.add_to_flow(data, frame, packet)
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
            outcome: cython.int = self.add_to_flow(data, frame, packet)
            self.outcomes[outcome] += 1
        datagram.waiting = 0
        return 0

    @cython.cfunc
    def add_to_flow(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        key: Key = flow_key(cython.address(packet.ends))
        slot: cython.int = self.table.index.find(cython.address(key))
        if slot == NONE:
            slot = self.table.add(cython.address(key), self.clock.now)
            self.begin_conversation(slot, packet)
        elif self.has_many_interfaces and self.translations.is_forwarded(
            cython.address(self.table.flows[slot]), packet
        ):
            return DUPLICATE
        else:
            self.renew_if_over(slot, packet)
        flow: FlowRef = cython.address(self.table.flows[slot])
        is_backward: cython.bint = goes_backward(flow, cython.address(packet.ends))
        end: EndRef = (
            cython.address(flow.destination) if is_backward else cython.address(flow.source)
        )
        if not end.sent:
            locate(flow, is_backward, data, frame, packet)
        end.interface = packet.ends.interface
        count_packet(cython.address(flow.row), packet, is_backward)
        follow(flow, packet, is_backward)
        if flow.facts & (known.ESTABLISHED if packet.ends.protocol == TCP else known.ANSWERED):
            self.table.half_open.remove(slot)
        if self.dispatch.wants_snapshots:
            self.watch(flow, data, frame, packet)
        return DUPLICATE if flow.is_copy else METERED

    @cython.cfunc
    @cython.inline
    def renew_if_over(self, slot: cython.int, packet: PacketRef) -> cython.int:
        flow: FlowRef = cython.address(self.table.flows[slot])
        is_new: cython.bint = packet.flags & SYN != 0 and starts_anew(
            flow, packet, goes_backward(flow, cython.address(packet.ends))
        )
        has_row: cython.bint = self.table.has_row(slot)
        is_over: cython.bint = not has_row or packet.time - flow.row.first > ROW_SECONDS * SECOND
        if not (is_new or is_over):
            return 0
        if has_row:
            self.table.close_row(slot, self.clock.now)
        is_new |= packet.flags & (SYN | ACK) == SYN  # a retry this late is another attempt
        if is_new or not self.table.continues(slot, packet.time):
            # A SYN/ACK repeated after a reset answers the old connection; it attempts nothing.
            is_reply: cython.bint = is_new and packet.flags & ACK != 0 and not flow.began_backward
            self.begin_conversation(slot, packet)
            flow.is_reply = is_reply
        else:
            flow.credit.packets_out = flow.credit.packets_in = 0
            flow.credit.bytes_out = flow.credit.bytes_in = 0
            self.begin_row(slot, packet)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def begin_conversation(self, slot: cython.int, packet: PacketRef) -> cython.void:
        flow: FlowRef = cython.address(self.table.flows[slot])
        memset(flow, 0, cython.sizeof(Flow) - cython.sizeof(Row))
        orient(flow, packet)
        flow.began = flow.credit.time = packet.time
        flow.is_copy = self.has_many_interfaces and self.translations.is_copy(packet)
        self.begin_row(slot, packet)

    @cython.cfunc
    @cython.exceptval(check=False)
    def begin_row(self, slot: cython.int, packet: PacketRef) -> cython.void:
        flow: FlowRef = cython.address(self.table.flows[slot])
        begin_row(cython.address(flow.row), packet.time, packet.time + self.clock.epoch)
        flow.next_burst = FIRST_BURST
        self.table.open_row(slot, self.clock.now)

    @cython.cfunc
    @cython.inline
    def watch(self, flow: FlowRef, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        """What only the detectors need from a packet."""
        if flow.row.gap.count >= flow.next_burst:
            flow.next_burst *= 2
            self.dispatch.review(flow, self.clock.now)
            self.dispatch.take_snapshots(self.clock.now)
        if packet.ends.protocol == TCP or not is_icmp_error(packet):
            return 0
        quoted = cython.declare(Packet)
        if decode_quote(data, frame, packet, cython.address(quoted)) == METERED:
            key: Key = flow_key(cython.address(quoted.ends))
            slot: cython.int = self.table.index.find(cython.address(key))
            if slot != NONE:
                flow.is_reply = True
                if not self.table.flows[slot].facts & known.ANSWERED:
                    self.table.flows[slot].facts |= known.REFUSED
        return 0
