# C declarations that every compiled module shares.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef uint8_t u8
ctypedef uint16_t u16
ctypedef uint32_t u32
ctypedef uint64_t u64
ctypedef int64_t i64
ctypedef int* IntArray
ctypedef const long long[::1] Times
ctypedef const unsigned long long[::1] Hashes

# Captured bytes are only ever read through this view, whose bounds are checked.
ctypedef const unsigned char[::1] Bytes
ctypedef unsigned char[::1] WritableBytes

cdef enum:
    SECOND = 1000000
    NONE = -1  # no slot, offset or time

cdef struct Frame:
    i64 time
    u32 offset, captured, wire
    u16 link, interface

ctypedef Frame[::1] FrameIndex
ctypedef Frame* FrameRef

cdef extern from "<string.h>" nogil:
    void* memset(void* target, int value, size_t size)
    void* memcpy(void* target, const void* source, size_t size)

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef inline const u8* span(Bytes data, i64 at, i64 size) except NULL nogil:
    """The first of `size` bytes, which one check has found to lie in the view."""
    if at < 0 or at > data.shape[0] - size:
        with gil:
            raise IndexError("a read lies outside its batch")
    return &data[0] + at

cdef inline u32 be16(Bytes data, i64 at) except? 0xFFFFFFFF nogil:
    cdef const u8* octets = span(data, at, 2)
    return <u32>octets[0] << 8 | octets[1]

cdef inline i64 be32(Bytes data, i64 at) except -1 nogil:
    cdef const u8* octets = span(data, at, 4)
    return <u32>octets[0] << 24 | <u32>octets[1] << 16 | <u32>octets[2] << 8 | octets[3]

cdef inline u32 le16(Bytes data, i64 at) except? 0xFFFFFFFF nogil:
    cdef const u8* octets = span(data, at, 2)
    return <u32>octets[1] << 8 | octets[0]

cdef inline i64 le32(Bytes data, i64 at) except -1 nogil:
    cdef const u8* octets = span(data, at, 4)
    return <u32>octets[3] << 24 | <u32>octets[2] << 16 | <u32>octets[1] << 8 | octets[0]

cdef inline void* memory_of(object array) except NULL:
    """The first byte of a contiguous NumPy array, which the caller must keep alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* first = view.buf
    PyBuffer_Release(&view)
    return first
