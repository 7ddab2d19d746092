from nad_agent._c cimport i64
from nad_agent.meter._flow cimport CountsRef, FlowRef, ScopeRef, WindowRef

cdef void add_increment(ScopeRef scope, FlowRef flow, CountsRef increment) noexcept
cdef void count_peer(ScopeRef scope, ScopeRef member) noexcept
cdef void count_port(ScopeRef scope, ScopeRef member) noexcept
cdef void roll(WindowRef window, i64 period) noexcept
cdef void sum_window(WindowRef window, CountsRef counts) noexcept
