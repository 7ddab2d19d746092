cimport cython
from nad_agent._c cimport FrameRef
from nad_agent.meter._flow cimport FlowRef, SightingArray
from nad_agent.meter._packet cimport PacketRef
from nad_agent.meter.slots cimport Index

@cython.final
cdef class Translations:
    cdef Index index
    cdef SightingArray sightings
    cdef object array
    cdef int loopback

    cdef void note_link(self, FrameRef frame) noexcept
    cdef bint is_forwarded(self, FlowRef flow, PacketRef packet) noexcept
    cdef bint is_copy(self, PacketRef packet) noexcept
    cdef bint was_seen(self, PacketRef packet, bint by_source) noexcept
