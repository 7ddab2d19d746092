from nad_agent._c cimport prefetch

cdef inline void prefetch_all(const void* start, size_t size) noexcept nogil:
    """Begin to bring these bytes into the processor's cache, whose lines are 64 bytes."""
    cdef size_t line
    for line in range((size + 63) // 64):
        prefetch(<const char*>start + 64 * line)
    prefetch(<const char*>start + size - 1)
