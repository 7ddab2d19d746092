cimport cython
from nad_agent._c cimport i64
from nad_agent.meter._flow cimport ContextRef, CountsRef, FlowRef, ScopeArray, ScopeRef, SnapshotRef
from nad_agent.meter._packet cimport KeyRef
from nad_agent.meter.slots cimport Index, Queues

@cython.final
cdef class HostContext:
    cdef readonly i64 evicted
    cdef Index index
    cdef Queues tiers
    cdef ScopeArray scopes
    cdef object array
    cdef ScopeRef[6] held
    cdef int[6] held_slots
    cdef int held_count  # of distinct scopes
    cdef i64 recent_period, past_period

    cdef void set_time(self, i64 now) noexcept
    cdef void count(self, FlowRef flow, KeyRef channel, CountsRef increment, bint is_final) noexcept
    cdef ScopeRef destination_of(self, FlowRef flow) noexcept
    cdef ScopeRef service_of(self, FlowRef flow) noexcept
    cdef void describe(self, FlowRef flow, SnapshotRef snapshot) noexcept
    cdef void warm(self, KeyRef channel) noexcept
    cdef int hold(self, FlowRef flow, KeyRef channel) noexcept
    cdef bint hold_scope(self, KeyRef channel, int number) noexcept
    cdef void unfold_source(self, KeyRef channel) noexcept
    cdef void unfold(self, int source_slot) noexcept
    cdef int find(self, KeyRef key) noexcept
    cdef int add(self, KeyRef key) noexcept
    cdef void read(self, KeyRef channel, int scope, ContextRef context) noexcept
