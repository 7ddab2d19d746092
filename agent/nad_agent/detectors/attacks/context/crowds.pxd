from nad_agent._c cimport u32
from nad_agent.flows._flow cimport FlowRef
from nad_agent.detectors.attacks.context.counts cimport HostContext

cdef u32 crowd_role(HostContext context, FlowRef flow) noexcept nogil
cdef bint nears_own_floor(HostContext context) noexcept nogil
cdef bint nears_shared_floor(HostContext context, FlowRef flow) noexcept nogil
cdef bint is_port_scan(HostContext context) noexcept nogil
