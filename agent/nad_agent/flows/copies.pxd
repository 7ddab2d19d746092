cimport cython
from nad_agent._c cimport Bytes, FrameRef, u64
from nad_agent.decode._packet cimport PacketRef
from nad_agent.flows._recent cimport DirectionArray, OriginalArray, OriginalRef

@cython.final
cdef class Copies:
    cdef OriginalArray originals
    cdef OriginalRef latest
    cdef bint has_recurred
    cdef DirectionArray directions
    cdef u64 section
    cdef tuple arrays

    cdef u64 fingerprint(self, Bytes data, FrameRef frame, PacketRef packet) except? 0 nogil
    cdef int count(self, Bytes data, FrameRef frame, PacketRef packet, u64 fingerprint) except -1 nogil
    cdef void assign(self, int direction, PacketRef packet, bint is_first) noexcept nogil
    cdef int count_repeat(self, OriginalRef original, PacketRef packet, bint was_queued) noexcept nogil
