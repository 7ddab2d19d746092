cimport cython
from nad_agent._c cimport i64

@cython.final
cdef class Outbox:
    cdef object records
    cdef char* memory
    cdef i64 record_size, count, capacity, spare

    cdef void* place(self) noexcept nogil
    cdef bint is_full(self) noexcept nogil
    cdef object take(self)
