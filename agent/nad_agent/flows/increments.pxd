from nad_agent._c cimport i64, u32
from nad_agent.flows._flow cimport ActivityRef, CountsRef, FlowRef

cdef bint has_increment(FlowRef flow) noexcept nogil
cdef u32 collect_increment(FlowRef flow, i64 now, CountsRef increment) noexcept nogil
cdef void note_activity(FlowRef flow, CountsRef increment, ActivityRef activity) noexcept nogil
