# The parts of libpcap's interface that run once per frame. No header of libpcap is needed.

from nad_agent._c cimport u32

cdef struct PcapHeader:
    long seconds, microseconds  # struct timeval, on 64-bit systems
    u32 captured, wire

ctypedef PcapHeader* HeaderRef
ctypedef const unsigned char* Payload
ctypedef void* Opaque

ctypedef void (*Handler)(Opaque user, HeaderRef header, Payload payload) noexcept
ctypedef int (*Dispatch)(Opaque handle, int count, Handler handler, Opaque user) noexcept
ctypedef int (*OfflineFilter)(Opaque program, HeaderRef header, Payload payload) noexcept
