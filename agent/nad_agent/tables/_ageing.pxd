# The ageing counter: counts of the current period and of the one before, which are read as a sum.

from nad_agent._c cimport i64, memcpy, memset

cdef inline void roll(void* current, void* previous, size_t size, i64 periods) noexcept nogil:
    """Move on by one period or more."""
    if periods == 1:
        memcpy(previous, current, size)
    else:
        memset(previous, 0, size)
    memset(current, 0, size)
