from nad_agent.flows._flow cimport FlowRef
from nad_agent.detectors.attacks.context.counts cimport HostContext

cdef bint is_routine(HostContext context, FlowRef flow) noexcept nogil
