from nad_agent.meter._flow cimport FlowRef
from nad_agent.meter.context cimport HostContext

cdef bint is_routine(HostContext context, FlowRef flow) noexcept
