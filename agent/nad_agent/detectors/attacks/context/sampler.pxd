from nad_agent._c cimport i64, u32
from nad_agent.flows._flow cimport CountsRef, FlowRef
from nad_agent.detectors.attacks.context._context cimport IncrementRef, SnapshotRef
from nad_agent.detectors.attacks.context.counts cimport HostContext
from nad_agent.detectors.attacks.context.long_memory cimport LongMemory
from nad_agent.flows.reader cimport Reader
from nad_agent.detectors.attacks.context.subnets cimport Subnets

cdef class Sampler(Reader):
    cdef readonly HostContext context
    cdef i64 taken, left_out
    cdef bint takes_small, separates_crowds, is_format_2, counts_probes
    cdef Subnets subnets
    cdef LongMemory memory
    cdef FlowRef[4096] chosen
    cdef int chosen_count, chosen_done
    cdef i64 common_budget, reserve_budget, grace

    cdef void warm(self, FlowRef flow) noexcept nogil
    cdef void warm_snapshot(self, FlowRef flow) noexcept nogil
    cdef void before_turn(self, FlowRef flow) noexcept nogil
    cdef bint on_increment(self, FlowRef flow, CountsRef counts, u32 new_facts, i64 now, bint is_final) noexcept nogil
    cdef bint after_reviews(self, i64 now, i64 activity_count) noexcept nogil
    cdef bint review(self, FlowRef flow, IncrementRef increment, i64 now, bint is_final) noexcept nogil
    cdef bint count(self, FlowRef flow, IncrementRef increment, i64 now, bint is_final) noexcept nogil
    cdef bint can_afford(self, FlowRef flow, i64 now) noexcept nogil
    cdef bint can_spare(self, FlowRef flow, i64 now, bint is_first, bint is_suspect) noexcept nogil
    cdef void take(self, FlowRef flow, i64 now, SnapshotRef snapshot) noexcept nogil
