cimport cython
from nad_agent._c cimport i64
from nad_agent.detectors.attacks.context._context cimport IncrementRef, ScopeArray, ScopeRef, SnapshotRef
from nad_agent.flows._flow cimport FlowRef
from nad_agent.tables._keys cimport KeyRef
from nad_agent.tables.slots cimport Index, Queues

@cython.final
cdef class HostContext:
    cdef readonly i64 evicted
    cdef readonly Index index
    cdef Queues tiers
    cdef ScopeArray scopes
    cdef object array
    cdef ScopeRef[6] held
    cdef int[6] held_slots
    cdef i64 recent_period, past_period

    cdef void set_time(self, i64 now) noexcept nogil
    cdef void count(self, FlowRef flow, KeyRef channel, IncrementRef increment, bint is_final) noexcept nogil
    cdef ScopeRef destination_of(self, FlowRef flow) noexcept nogil
    cdef ScopeRef service_of(self, FlowRef flow) noexcept nogil
    cdef void describe(self, FlowRef flow, SnapshotRef snapshot) noexcept nogil
    cdef void warm(self, KeyRef channel) noexcept nogil
    cdef void warm_reverse(self, KeyRef channel) noexcept nogil
    cdef void hold(self, KeyRef channel) noexcept nogil
    cdef void requeue(self, FlowRef flow) noexcept nogil
    cdef void hold_scope(self, KeyRef channel, int number) noexcept nogil
    cdef void fold(self, int number, int wider) noexcept nogil
    cdef void unfold(self, int number, int wider) noexcept nogil
    cdef ScopeRef find(self, KeyRef channel, int number) noexcept nogil
    cdef ScopeRef find_pair(self, KeyRef channel, ScopeRef source) noexcept nogil
    cdef ScopeRef find_at_port(self, KeyRef channel, int number, ScopeRef wider) noexcept nogil
    cdef ScopeRef rolled(self, int slot) noexcept nogil
    cdef int add(self, KeyRef key) noexcept nogil
