"""Recognises traffic that a second interface shows again: as it was, or translated by NAT."""

import cython
import numpy as np
from cython.cimports.nad_agent._c import SECOND, FrameRef, memory_of, u64
from cython.cimports.nad_agent.meter._flow import (
    NONE,
    EndRef,
    FlowRef,
    SideRef,
    Sighting,
    SightingArray,
)
from cython.cimports.nad_agent.meter._packet import Key, PacketRef
from cython.cimports.nad_agent.meter._wire import LINK_LOOP, LINK_NULL
from cython.cimports.nad_agent.meter.conversation import brings_new_data
from cython.cimports.nad_agent.meter.keys import goes_backward
from cython.cimports.nad_agent.meter.slots import Index

MAX_SIGHTINGS = 65536


class Translations:
    def __init__(self) -> None:
        self.index = Index(MAX_SIGHTINGS)
        self.array = np.zeros(MAX_SIGHTINGS * cython.sizeof(Sighting), np.uint8)
        self.sightings = cython.cast(SightingArray, memory_of(self.array))
        self.loopback: cython.int = NONE

    def note_link(self, frame: FrameRef) -> cython.void:
        """A host that hears its own broadcast over loopback gets a second packet, not a copy."""
        if frame.link in (LINK_NULL, LINK_LOOP):
            self.loopback = frame.interface
        elif frame.interface == self.loopback:  # a new section numbers its interfaces anew
            self.loopback = NONE

    def is_forwarded(self, flow: FlowRef, packet: PacketRef) -> cython.bint:
        """Whether another interface has just shown this direction of the flow."""
        end: EndRef = cython.address(flow.source)
        side: SideRef = cython.address(flow.row.forward)
        if goes_backward(flow, cython.address(packet.ends)):
            end, side = cython.address(flow.destination), cython.address(flow.row.backward)
        interface: cython.int = packet.ends.interface
        if end.interface == interface or self.loopback in (end.interface, interface):
            return False
        if side.length.count == 0 or packet.time - side.last >= SECOND:
            return False
        return not brings_new_data(end, packet)  # else the flow has moved

    def is_copy(self, packet: PacketRef) -> cython.bint:
        """Whether a flow's first packet has just begun a flow on another interface."""
        if packet.ends.interface == self.loopback:
            return False
        # NAT rewrites one end and leaves the other. Both must be noted, so no short cut.
        return self.was_seen(packet, True) | self.was_seen(packet, False)

    def was_seen(self, packet: PacketRef, by_source: cython.bint) -> cython.bint:
        key = cython.declare(Key)
        key.one = packet.ends.source if by_source else packet.ends.destination
        port: u64 = packet.ends.source_port if by_source else packet.ends.destination_port
        key.other.high = cython.cast(u64, packet.sequence) << 32 | packet.acknowledgement
        key.other.low = cython.cast(u64, packet.identification) << 32 | packet.payload
        key.rest = port << 32 | packet.flags << 16 | packet.ends.protocol << 8 | by_source
        if packet.identification == 0 and packet.sequence == 0:
            # Too plain to tell from another host's packet, unless both addresses agree.
            key.other = packet.ends.destination if by_source else packet.ends.source
            key.rest |= cython.cast(u64, packet.ends.source_port) << 48
        slot: cython.int = self.index.find(cython.address(key))
        if slot == NONE:
            slot = self.index.recycle(cython.address(key))
        elif (
            self.sightings[slot].interface != packet.ends.interface
            and packet.time - self.sightings[slot].time < SECOND
        ):
            return True
        self.sightings[slot].time = packet.time
        self.sightings[slot].interface = packet.ends.interface
        return False
