cimport cython
from nad_agent.meter._flow cimport SightingArray
from nad_agent.meter._packet cimport Address, PacketRef
from nad_agent.meter.slots cimport Index

@cython.final
cdef class Translations:
    cdef Index index
    cdef SightingArray sightings
    cdef object array

    cdef bint is_copy(self, PacketRef packet) noexcept
    cdef bint was_seen(self, PacketRef packet, bint by_source) noexcept
