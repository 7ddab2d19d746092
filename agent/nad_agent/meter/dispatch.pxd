cimport cython
from nad_agent._c cimport i64
from nad_agent.meter._flow cimport FlowRef
from nad_agent.meter.outbox cimport Outbox
from nad_agent.meter.sampler cimport Sampler

@cython.final
cdef class Dispatch:
    cdef readonly Sampler sampler
    cdef readonly i64 written
    cdef bint is_watching, wants_snapshots, wants_handshakes, is_finishing
    cdef object on_flows, on_observations
    cdef Outbox flows, snapshots, handshakes
    cdef FlowRef[4096] chosen
    cdef int chosen_count

    cdef int review(self, FlowRef flow, i64 now) except -1
    cdef int take_snapshots(self, i64 now) except -1
    cdef int write(self, FlowRef flow, i64 now) except -1
    cdef int is_watched(self, FlowRef flow) noexcept
    cdef int choose(self, FlowRef flow, i64 now, bint is_final) except -1
    cdef int time_handshake(self, FlowRef flow, i64 now) except -1
    cdef int flush_flows(self) except -1
    cdef int flush_observations(self, i64 now) except -1
