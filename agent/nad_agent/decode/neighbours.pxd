from nad_agent._c cimport Bytes, i64
from nad_agent.decode._link cimport LinkRecordRef

cdef int read_arp(Bytes data, i64 at, i64 end, LinkRecordRef record) except -1 nogil
cdef int read_discovery(Bytes data, i64 source_at, i64 at, i64 end, LinkRecordRef record) except -1 nogil
