cimport cython
from nad_agent._c cimport Bytes, WritableBytes, i64
from nad_agent.decode._link cimport LinkRecordRef

@cython.final
cdef class DhcpDecoder:
    cdef WritableBytes value
    cdef i64 start, end  # of the message at hand
    cdef int overload  # which of its fields hold options (option 52)

    cdef int read(self, Bytes data, i64 at, i64 end, LinkRecordRef record) except -1 nogil
    cdef int join(self, Bytes data, int code) except -1 nogil
    cdef int append(self, Bytes data, i64 at, i64 end, int code, int size) except -1 nogil
    cdef int read_settings(self, Bytes data, LinkRecordRef record) except -1 nogil
    cdef int read_name(self, Bytes data, LinkRecordRef record) except -1 nogil

cdef int read_dhcpv6(Bytes data, i64 at, i64 end, LinkRecordRef record) except -1 nogil
