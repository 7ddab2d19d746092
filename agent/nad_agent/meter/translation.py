"""Recognises a flow that NAT, or a change of VLAN, shows again on a second interface."""

import cython
import numpy as np
from cython.cimports.nad_agent._c import SECOND, memory_of, u64
from cython.cimports.nad_agent.meter._flow import NONE, Sighting, SightingArray
from cython.cimports.nad_agent.meter._packet import Key, PacketRef
from cython.cimports.nad_agent.meter.slots import Index

MAX_SIGHTINGS = 65536


class Translations:
    def __init__(self) -> None:
        self.index = Index(MAX_SIGHTINGS)
        self.array = np.zeros(MAX_SIGHTINGS * cython.sizeof(Sighting), np.uint8)
        self.sightings = cython.cast(SightingArray, memory_of(self.array))

    def is_copy(self, packet: PacketRef) -> cython.bint:
        """Whether a flow's first packet has just begun a flow on another interface."""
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
