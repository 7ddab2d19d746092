cimport cython
from nad_agent._c cimport Bytes, FrameRef, i64, u64
from nad_agent.decode._packet cimport PacketRef
from nad_agent.flows._flow cimport FlowRef
from nad_agent.flows._recent cimport Sighting, SightingArray
from nad_agent.tables._keys cimport KeyRef
from nad_agent.tables.slots cimport Index

@cython.final
cdef class Translations:
    cdef Index index
    cdef SightingArray sightings
    cdef object array
    cdef int loopback, side, hop_limit, slot
    cdef Sighting earlier
    cdef bint is_port_forward

    cdef int note_frame(self, Bytes data, FrameRef frame, PacketRef packet) except -1 nogil
    cdef bint is_forwarded(self, FlowRef flow, PacketRef packet) noexcept nogil
    cdef bint is_copy(self, Bytes data, FrameRef frame, PacketRef packet, int slot) except -1 nogil
    cdef bint was_translated(self, PacketRef packet, bint by_source, u64 content) noexcept nogil
    cdef bint was_seen(self, KeyRef key, i64 time, bint one_hop_away) noexcept nogil
