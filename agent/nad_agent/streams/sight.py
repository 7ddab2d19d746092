"""Looks for signs that a live capture shows the traffic of other devices. It makes no records."""

import cython
import numpy as np
from cython.cimports.nad_agent._c import SECOND, Bytes, FrameRef, i64, memset
from cython.cimports.nad_agent.decode import _link as link
from cython.cimports.nad_agent.decode._link import LinkRecord
from cython.cimports.nad_agent.decode._packet import PacketRef
from cython.cimports.nad_agent.decode._wire import TCP
from cython.cimports.nad_agent.decode.neighbours import read_arp
from cython.cimports.nad_agent.flows._flow import ALL_PACKETS, ARP_FRAMES, PacketInFlowRef
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.streams._sight import AskedByLastByte
from cython.cimports.nad_agent.tables._keys import Address, load_address
from cython.cimports.nad_agent.tables.address_ranges import AddressRanges

from nad_agent.flows.streams import Stream

# A switch floods a frame or two for a silent host. One direction of a mirror shows more.
LEAST_ONE_WAY_PACKETS = cython.declare(cython.int, 8)
ARP_RETRY_TIME = cython.declare(i64, 3 * SECOND)  # within which an unanswered host asks again


@cython.final
@cython.cclass
class SightReader(Reader):
    """Times are on the steady clock, and -1 until it happens."""

    own = cython.declare(AddressRanges, visibility="public")  # this machine's addresses
    saw_others = cython.declare(i64, visibility="readonly")  # a conversation between them
    saw_frame = cython.declare(i64, visibility="readonly")
    asked: AskedByLastByte

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream, 0)
        self.interests, self.own = ALL_PACKETS | ARP_FRAMES, AddressRanges(())
        self.saw_others = self.saw_frame = -1
        for slot in range(256):
            self.asked[slot].time = -2 * ARP_RETRY_TIME

    def has_missed_an_answer(self, now: i64) -> bool:
        """An ARP request between others was not repeated, and so had its answer."""
        slot: cython.int
        for slot in range(256):
            if self.asked[slot].is_single and now - self.asked[slot].time > ARP_RETRY_TIME:
                return True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        self.saw_frame = placed.now
        if self.saw_others < 0 or placed.now - self.saw_others > SECOND:
            ends = cython.address(placed.packet.ends)
            row = cython.address(placed.flow.row)
            is_two_way: cython.bint = min(row.forward.length.count, row.backward.length.count) > 0
            is_long: cython.bint = row.gap.count >= LEAST_ONE_WAY_PACKETS
            is_talk: cython.bint = is_two_way or (is_long and ends.protocol == TCP)
            if is_talk and self.are_others(ends.source, ends.destination):
                self.saw_others = placed.now
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_arp(self, data: Bytes, frame: FrameRef, packet: PacketRef, now: i64) -> cython.int:
        self.saw_frame = now
        record = cython.declare(LinkRecord)
        memset(cython.address(record), 0, cython.sizeof(LinkRecord))
        start: i64 = frame.offset
        sort = read_arp(data, start + packet.arp_at, start + frame.captured, cython.address(record))
        sender: Address = load_address(record.address)
        target: Address = load_address(record.peer)
        if not (sender.low << 32 and self.are_others(sender, target)):  # 0.0.0.0 probes
            return 0
        slot: cython.int = target.low & 255
        if sort == link.QUESTION:
            self.asked[slot].is_single = now - self.asked[slot].time > ARP_RETRY_TIME
            self.asked[slot].time = now
        elif sort == link.ANSWER and now - self.asked[sender.low & 255].time <= ARP_RETRY_TIME:
            self.saw_others = now
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def are_others(self, one: Address, other: Address) -> cython.bint:
        return not (self.own.holds(one) or self.own.holds(other))


SIGHT = Stream("sight", np.dtype([("time", "i8")]), 1)
