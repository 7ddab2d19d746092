from nad_agent.flows._flow cimport EndRef, FlowRef
from nad_agent.decode._packet cimport PacketRef

cdef bint starts_anew(FlowRef flow, PacketRef packet, bint is_backward) noexcept nogil
cdef bint brings_new_data(EndRef end, PacketRef packet) noexcept nogil
cdef void follow(FlowRef flow, PacketRef packet, bint is_backward) noexcept nogil
