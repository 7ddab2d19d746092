from nad_agent._c cimport Bytes, FrameRef
from nad_agent.decode._packet cimport EndpointsRef, PacketRef
from nad_agent.flows._flow cimport FlowRef
from nad_agent.tables._keys cimport Key

cdef Key flow_key(EndpointsRef ends) noexcept nogil
cdef void orient(FlowRef flow, PacketRef packet) noexcept nogil
cdef bint goes_backward(FlowRef flow, EndpointsRef ends) noexcept nogil
cdef int locate(FlowRef flow, bint is_backward, Bytes data, FrameRef frame, PacketRef packet) except -1 nogil
cdef bint is_icmp_error(PacketRef packet) noexcept nogil
cdef bint has_expired(PacketRef error) noexcept nogil
