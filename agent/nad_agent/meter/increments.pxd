from nad_agent._c cimport i64
from nad_agent.meter._flow cimport ActivityRef, CountsRef, FlowRef

cdef bint has_increment(FlowRef flow) noexcept
cdef void collect_increment(FlowRef flow, i64 now, CountsRef increment) noexcept
cdef void note_activity(FlowRef flow, CountsRef increment, ActivityRef activity) noexcept
