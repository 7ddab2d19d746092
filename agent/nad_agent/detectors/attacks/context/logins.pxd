from nad_agent._c cimport u32
from nad_agent.flows._flow cimport FlowRef

cdef bint is_login(FlowRef flow, bint is_format_2) noexcept nogil
cdef u32 login_repeats(FlowRef flow) noexcept nogil
