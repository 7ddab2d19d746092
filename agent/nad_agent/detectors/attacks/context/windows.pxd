from nad_agent._c cimport i64, u32
from nad_agent.flows._flow cimport FlowRef
from nad_agent.detectors.attacks.context._context cimport ContextRef, IncrementRef, ScopeRef, FlowTraitsRef

cdef void note_traits(FlowRef flow, u32 new_facts, FlowTraitsRef traits) noexcept nogil
cdef void add_increment(ScopeRef scope, FlowRef flow, IncrementRef increment) noexcept nogil
cdef void count_peer(ScopeRef scope, ScopeRef member) noexcept nogil
cdef void count_port(ScopeRef scope, ScopeRef member) noexcept nogil
cdef void roll_scope(ScopeRef scope, i64 recent_period, i64 past_period) noexcept nogil
cdef void sum_periods(ScopeRef scope, ContextRef context) noexcept nogil
