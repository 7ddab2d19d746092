"""Puts a packet in its row, and decides where rows and conversations begin."""

import cython
from cython.cimports.nad_agent._c import NONE, SECOND, Bytes, FrameRef, memset, u32
from cython.cimports.nad_agent.decode._dns import DNS_PORT
from cython.cimports.nad_agent.decode._packet import DUPLICATE, METERED, Packet, PacketRef
from cython.cimports.nad_agent.decode._wire import ACK, LINK_COOKED, LINK_COOKED2, SYN, TCP, UDP
from cython.cimports.nad_agent.decode.packets import decode_quote
from cython.cimports.nad_agent.flows import _flow as known
from cython.cimports.nad_agent.flows._flow import (
    ROW_SECONDS,
    EndRef,
    Flow,
    FlowRef,
    PacketInFlow,
    Row,
    SlotStatusRef,
    end_of,
)
from cython.cimports.nad_agent.flows.aliases import Aliases
from cython.cimports.nad_agent.flows.clock import Clock
from cython.cimports.nad_agent.flows.conversation import follow, starts_anew
from cython.cimports.nad_agent.flows.copies import Copies
from cython.cimports.nad_agent.flows.keys import (
    flow_key,
    goes_backward,
    has_expired,
    is_icmp_error,
    locate,
    orient,
)
from cython.cimports.nad_agent.flows.statistics import begin_row, count_packet
from cython.cimports.nad_agent.flows.table import FlowTable
from cython.cimports.nad_agent.flows.translation import Translations
from cython.cimports.nad_agent.tables._keys import Key, KeyRef

FIRST_BURST = cython.declare(u32, 256)  # packets that earn a flow a review out of turn


class FlowAssembler:
    def __init__(self, table: FlowTable, clock: Clock, copies: Copies) -> None:
        self.table, self.dispatch, self.clock = table, table.dispatch, clock
        self.copies, self.aliases, self.translations = copies, Aliases(table), Translations()
        self.has_many_interfaces = False

    def place(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        """METERED, or DUPLICATE if a router's other side has shown the packet."""
        key: Key = flow_key(cython.address(packet.ends))
        hashed: u32 = self.table.index.hash(cython.address(key))
        return self.place_by_key(data, frame, packet, cython.address(key), hashed)

    def place_by_key(
        self, data: Bytes, frame: FrameRef, packet: PacketRef, key: KeyRef, hashed: u32
    ) -> cython.int:
        has_sides: cython.bint = self.has_many_interfaces or frame.link in (
            LINK_COOKED,
            LINK_COOKED2,
        )
        if has_sides:
            self.translations.note_frame(data, frame, packet)
        slot: cython.int = self.find_flow(key, hashed, packet)
        is_new: cython.bint = slot == NONE
        if is_new:
            slot = self.table.add(key, self.clock.now)
            self.begin_conversation(slot, packet)
            if packet.ends.vni:
                self.aliases.note_opening(packet)
        elif has_sides and self.translations.is_forwarded(
            cython.address(self.table.flows[slot]), packet
        ):
            return DUPLICATE
        else:
            is_new = self.renew_if_over(slot, packet)
        flow: FlowRef = cython.address(self.table.flows[slot])
        is_backward: cython.bint = goes_backward(flow, cython.address(packet.ends))
        end: EndRef = end_of(flow, is_backward)
        if not end.sent:
            locate(flow, is_backward, data, frame, packet)
        is_copy: cython.bint = flow.is_copy != 0
        if is_new and has_sides:
            is_copy = self.translations.is_copy(data, frame, packet, slot)
            flow.is_copy = is_copy and not self.take_over(flow, end, packet)
        end.interface = self.translations.side if has_sides else packet.ends.interface
        self.copies.assign(2 * slot + is_backward, packet, not end.sent)
        count_packet(cython.address(flow.row), packet, is_backward)
        follow(flow, packet, is_backward)
        status: SlotStatusRef = cython.address(self.table.statuses[slot])
        status.is_idle = False
        opens: u32 = known.ESTABLISHED if packet.ends.protocol == TCP else known.ANSWERED
        if status.is_half_open and flow.facts & opens:
            self.table.leave_half_open(slot)
        if self.dispatch.wants_increments:
            end.uncounted_frame_bytes += frame.wire
            self.watch(flow, data, frame, packet)
        if self.dispatch.wants_packets:
            placed = cython.declare(PacketInFlow)
            placed.now, placed.frame, placed.packet = self.clock.now, frame, packet
            placed.flow, placed.slot, placed.is_backward = flow, slot, is_backward
            self.dispatch.show_packet(data, cython.address(placed))
        return DUPLICATE if is_copy else METERED

    def find_flow(self, key: KeyRef, hashed: u32, packet: PacketRef) -> cython.int:
        slot: cython.int = self.table.index.find_hashed(key, hashed)
        if slot == NONE and self.aliases.index.size:
            return self.aliases.find_flow(packet)
        return slot

    def renew_if_over(self, slot: cython.int, packet: PacketRef) -> cython.bint:
        """Returns whether a new conversation has begun."""
        flow: FlowRef = cython.address(self.table.flows[slot])
        is_new: cython.bint = packet.flags & SYN != 0 and starts_anew(
            flow, packet, goes_backward(flow, cython.address(packet.ends))
        )
        has_row: cython.bint = self.table.statuses[slot].has_row != 0
        is_over: cython.bint = not has_row or packet.time - flow.row.first > ROW_SECONDS * SECOND
        if not (is_new or is_over):
            return False
        if has_row:
            self.table.close_row(slot, self.clock.now)
        is_new |= packet.flags & (SYN | ACK) == SYN  # a retry this late is another attempt
        if is_new or not self.table.continues(slot, packet.time):
            # A SYN/ACK repeated after a reset answers the old connection; it attempts nothing.
            is_reply: cython.bint = is_new and packet.flags & ACK != 0 and not flow.began_backward
            self.begin_conversation(slot, packet)
            flow.is_reply = is_reply
            return True
        flow.counted.packets_out = flow.counted.packets_in = 0
        flow.counted.bytes_out = flow.counted.bytes_in = 0
        self.begin_row(slot, packet)
        return False

    def take_over(self, flow: FlowRef, sender: EndRef, packet: PacketRef) -> cython.bint:
        """Behind a forwarded port the copy names the real server, so its twin becomes the copy.

        The twin is under a second old, so no review has counted it. But readers have seen its
        packet, and would count an echo or a DNS message twice.
        """
        is_dns: cython.bint = DNS_PORT in (packet.ends.source_port, packet.ends.destination_port)
        is_unread: cython.bint = packet.ends.protocol == TCP or (
            packet.ends.protocol == UDP and not is_dns
        )
        if not (self.translations.is_port_forward and is_unread):
            return False
        twin: FlowRef = cython.address(self.table.flows[self.translations.earlier.slot])
        if twin == flow or twin.began != self.translations.earlier.time or twin.is_copy:
            return False
        if twin.row.forward.length.count + twin.row.backward.length.count != 1:
            return False
        twin.is_copy = True
        sender.mac = twin.source.mac if twin.source.sent else twin.destination.mac
        return True

    def begin_conversation(self, slot: cython.int, packet: PacketRef) -> cython.void:
        flow: FlowRef = cython.address(self.table.flows[slot])
        memset(flow, 0, cython.sizeof(Flow) - cython.sizeof(Row))
        orient(flow, packet)
        flow.began = flow.counted.time = packet.time
        self.begin_row(slot, packet)

    def begin_row(self, slot: cython.int, packet: PacketRef) -> cython.void:
        flow: FlowRef = cython.address(self.table.flows[slot])
        begin_row(cython.address(flow.row), packet.time, packet.time + self.clock.epoch)
        flow.next_burst = FIRST_BURST
        self.table.open_row(slot, self.clock.now)

    def watch(self, flow: FlowRef, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        """What only the detectors need from a packet."""
        if flow.row.gap.count >= flow.next_burst:
            flow.next_burst += flow.next_burst // 2
            self.dispatch.review(flow, self.clock.now)
            self.dispatch.end_reviews(self.clock.now)
        if packet.ends.protocol == TCP or not is_icmp_error(packet):
            return 0
        quoted = cython.declare(Packet)
        if decode_quote(data, frame, packet, cython.address(quoted)) == METERED:
            key: Key = flow_key(cython.address(quoted.ends))
            hashed: u32 = self.table.index.hash(cython.address(key))
            slot: cython.int = self.find_flow(cython.address(key), hashed, cython.address(quoted))
            if slot != NONE:
                flow.is_reply, self.table.statuses[slot].is_idle = True, False
                cause: FlowRef = cython.address(self.table.flows[slot])
                if has_expired(packet):
                    cause.has_expired = True
                elif not cause.facts & known.ANSWERED:
                    cause.facts |= known.REFUSED
        return 0
