from nad_agent._c cimport Bytes, WritableBytes, i64
from nad_agent.decode._dns cimport NameRef
from nad_agent.decode._hello cimport OfferRef

cdef bint may_begin_hello(Bytes data, i64 at, i64 end) except -1 nogil
cdef i64 unwrap_records(Bytes data, i64 at, i64 end, WritableBytes message) except -2 nogil
cdef i64 hello_end(Bytes data, i64 at, i64 end) except -1 nogil
cdef bint read_hello(Bytes data, i64 at, i64 end, NameRef name, OfferRef offer) except -1 nogil
