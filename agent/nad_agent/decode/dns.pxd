from nad_agent._c cimport Bytes, FrameRef, i64
from nad_agent.decode._dns cimport AddressRef, MessageRef, NameRef, ResourceRef
from nad_agent.decode._packet cimport PacketRef
from nad_agent.tables._keys cimport Address

cdef bint first_message(Bytes data, FrameRef frame, PacketRef packet, MessageRef message) except -1 nogil
cdef bint next_message(Bytes data, FrameRef frame, PacketRef packet, MessageRef message) except -1 nogil
cdef int read_question(Bytes data, MessageRef message, NameRef name) except -2 nogil
cdef bint read_resource(Bytes data, MessageRef message, ResourceRef resource) except -1 nogil
cdef bint holds_address(MessageRef message, ResourceRef resource) noexcept nogil
cdef int read_address(Bytes data, ResourceRef resource, AddressRef address) except -1 nogil
cdef bint next_address(Bytes data, MessageRef message, ResourceRef resource, AddressRef address) except -1 nogil
cdef i64 read_name(Bytes data, MessageRef message, i64 at, NameRef name) except -2 nogil
