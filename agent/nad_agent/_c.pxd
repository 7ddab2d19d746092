# C declarations that every compiled module shares.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef uint8_t u8
ctypedef uint16_t u16
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int64_t i64

# Captured bytes are only ever read through this view, whose bounds are checked.
ctypedef const unsigned char[::1] Bytes
ctypedef unsigned char[::1] WritableBytes
ctypedef const double[:, ::1] Matrix

cdef enum:
    SECOND = 1000000

cdef struct Frame:
    i64 time
    u32 offset, captured, wire
    u16 link, interface

ctypedef Frame[::1] FrameIndex
ctypedef Frame* FrameRef

cdef extern from "<string.h>" nogil:
    void* memset(void* target, int value, size_t size)
    void* memcpy(void* target, const void* source, size_t size)

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address)

cdef inline u32 be16(Bytes data, i64 at) except? 0xFFFFFFFF:
    return <u32>data[at] << 8 | data[at + 1]

cdef inline i64 be32(Bytes data, i64 at) except -1:
    return <u32>data[at] << 24 | <u32>data[at + 1] << 16 | <u32>data[at + 2] << 8 | data[at + 3]

cdef inline u32 le16(Bytes data, i64 at) except? 0xFFFFFFFF:
    return <u32>data[at + 1] << 8 | data[at]

cdef inline i64 le32(Bytes data, i64 at) except -1:
    return <u32>data[at + 3] << 24 | <u32>data[at + 2] << 16 | <u32>data[at + 1] << 8 | data[at]

cdef inline void* memory_of(object array) except NULL:
    """The first byte of a NumPy array, which the caller must keep alive."""
    return <void*><size_t>array.ctypes.data
