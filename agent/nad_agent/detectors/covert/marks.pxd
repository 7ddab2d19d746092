cimport cython
from nad_agent._c cimport i64, u64
from nad_agent.detectors.covert._tracks cimport MarkArray, MarkRef

@cython.final
cdef class Marks:
    cdef object array
    cdef MarkArray marks
    cdef u64 mask
    cdef i64 lifetime

    cdef void warm(self, u64 key) noexcept
    cdef MarkRef find(self, u64 key, i64 now) noexcept
    cdef bint held_before(self, u64 key, i64 now) noexcept
    cdef MarkRef put(self, u64 key, i64 now) noexcept
