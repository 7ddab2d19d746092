cimport cython
from nad_agent._c cimport Bytes, FrameRef, WritableBytes, u64
from nad_agent.meter._packet cimport PacketRef
from nad_agent.meter._recent cimport OriginalArray, OriginalRef

@cython.final
cdef class Copies:
    cdef OriginalArray originals
    cdef OriginalRef latest
    cdef WritableBytes copies_per_packet
    cdef u64 section
    cdef object array

    cdef int count(self, Bytes data, FrameRef frame, PacketRef packet) except -1
    cdef int assign(self, int direction, bint is_first) except -1
    cdef int count_repeat(self, OriginalRef original, PacketRef packet, bint was_queued) except -1
