"""Recognises traffic that a router's other side shows again: as it was, or translated by NAT.

A side is an interface or, in a cooked capture, all that comes in or all that goes out.
"""

import cython
from cython.cimports.nad_agent._c import NONE, SECOND, Bytes, FrameRef, i64, memory_of, u64
from cython.cimports.nad_agent.decode._packet import PacketRef
from cython.cimports.nad_agent.decode._wire import LINK_LOOP, LINK_NULL
from cython.cimports.nad_agent.decode.links import is_outgoing
from cython.cimports.nad_agent.flows._flow import EndRef, FlowRef, SideRef, end_of, side_of
from cython.cimports.nad_agent.flows._recent import Sighting, SightingArray, SightingRef, hop_limit
from cython.cimports.nad_agent.flows.conversation import brings_new_data
from cython.cimports.nad_agent.flows.keys import goes_backward, is_icmp_error
from cython.cimports.nad_agent.tables._keys import Key, KeyRef
from cython.cimports.nad_agent.tables.slots import Index

from nad_agent.tables.memory import zeroed_table

MAX_SIGHTINGS = 65536
THROUGH_ROUTER = cython.declare(i64, SECOND)  # the longest that a packet waits in one
_OUTGOING = cython.declare(cython.int, 0x8000)  # above every interface's number


class Translations:
    def __init__(self) -> None:
        self.index = Index(MAX_SIGHTINGS)
        self.array = zeroed_table(MAX_SIGHTINGS * cython.sizeof(Sighting))
        self.sightings = cython.cast(SightingArray, memory_of(self.array))
        self.loopback: cython.int = NONE

    def note_frame(self, data: Bytes, frame: FrameRef, packet: PacketRef) -> cython.int:
        """Call before the other methods, for each frame."""
        self.side = frame.interface | (_OUTGOING if is_outgoing(data, frame) else 0)
        self.hop_limit = hop_limit(data, frame, packet)
        # A host that hears its own broadcast over loopback gets a second packet, not a copy.
        if frame.link in (LINK_NULL, LINK_LOOP):
            self.loopback = frame.interface
        elif frame.interface == self.loopback:  # a new section numbers its interfaces anew
            self.loopback = NONE
        return 0

    def is_forwarded(self, flow: FlowRef, packet: PacketRef) -> cython.bint:
        """Whether another side has just shown this direction of the flow."""
        is_backward: cython.bint = goes_backward(flow, cython.address(packet.ends))
        end: EndRef = end_of(flow, is_backward)
        direction: SideRef = side_of(flow, is_backward)
        if end.interface == self.side or self.loopback in (end.interface, self.side):
            return False
        if direction.length.count == 0 or packet.time - direction.last >= THROUGH_ROUTER:
            return False
        return not brings_new_data(end, packet)  # else the flow has moved

    def is_copy(
        self, data: Bytes, frame: FrameRef, packet: PacketRef, slot: cython.int
    ) -> cython.bint:
        """Whether the first packet of the flow in `slot` has just begun one on another side.

        If so, `earlier` is that sighting, and `is_port_forward` says that the router in between
        gave the packet another destination.
        """
        self.slot = slot
        if self.side == self.loopback:
            return False
        content: u64 = 1
        if _is_plain(packet) and not is_icmp_error(packet):  # NAT rewrites an error's quote
            start: i64 = packet.transport_at + packet.header
            at: i64
            for at in range(start, min(start + min(packet.payload, 16), frame.captured)):
                content = content * 257 + data[frame.offset + at]
        # NAT rewrites one end and leaves the other. Both must be noted, so no short cut.
        by_source: cython.bint = self.was_translated(packet, True, content)
        by_destination: cython.bint = self.was_translated(packet, False, content)
        self.is_port_forward = (
            by_source and not by_destination and self.earlier.hop_limit == self.hop_limit + 1
        )
        return by_source or by_destination

    def was_translated(
        self, packet: PacketRef, by_source: cython.bint, content: u64
    ) -> cython.bint:
        key = cython.declare(Key)
        key.one = packet.ends.source if by_source else packet.ends.destination
        port: u64 = packet.ends.source_port if by_source else packet.ends.destination_port
        key.other.high = cython.cast(u64, packet.sequence) << 32 | packet.acknowledgement
        key.other.low = cython.cast(u64, packet.identification) << 32 | packet.payload
        key.rest = port << 32 | packet.flags << 16 | packet.ends.protocol << 8 | by_source
        if not _is_plain(packet):
            return self.was_seen(cython.address(key), packet.time, False)
        # To tell it from another host's packet takes its content and one hop, or both addresses.
        key.other.high = content
        is_routed: cython.bint = self.was_seen(cython.address(key), packet.time, True)
        key.other = packet.ends.destination if by_source else packet.ends.source
        key.rest |= cython.cast(u64, packet.ends.source_port) << 48
        return self.was_seen(cython.address(key), packet.time, False) or is_routed

    def was_seen(self, key: KeyRef, time: i64, one_hop_away: cython.bint) -> cython.bint:
        slot: cython.int = self.index.find(key)
        is_known: cython.bint = slot != NONE
        if not is_known:
            slot = self.index.recycle(key)
        sighting: SightingRef = cython.address(self.sightings[slot])
        if is_known and sighting.side != self.side and time - sighting.time < THROUGH_ROUTER:
            hops: cython.int = sighting.hop_limit - self.hop_limit
            if not one_hop_away or hops in (-1, 1):
                self.earlier = sighting[0]
                return True
        sighting.time, sighting.side, sighting.hop_limit = time, self.side, self.hop_limit
        sighting.slot = self.slot
        return False


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_plain(packet: PacketRef) -> cython.bint:
    """It has no number of its own, as UDP over IPv6 has none."""
    return packet.identification == 0 and packet.sequence == 0
