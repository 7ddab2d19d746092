cimport cython
from nad_agent._c cimport i64

@cython.final
cdef class Clock:
    cdef readonly i64 now, epoch, steps
    cdef i64 frames_since, frames_until  # from the end of the latest gap to the latest frame
    cdef bint is_set
    cdef i64 former_epoch, former_until

    cdef bint is_near(self, i64 packet_time) noexcept nogil
    cdef bint is_leap(self, i64 packet_time) noexcept nogil
    cdef bint disproves(self, i64 later_time, i64 leap_time) noexcept nogil
    cdef bint is_step(self, i64 packet_time) noexcept nogil
    cdef i64 silence_before(self, i64 packet_time) noexcept nogil
    cdef void step(self, i64 packet_time) noexcept nogil
    cdef bint is_return(self, i64 packet_time) noexcept nogil
    cdef bint is_plausible(self, i64 lead) noexcept nogil
    cdef i64 longest_silence(self) noexcept nogil
