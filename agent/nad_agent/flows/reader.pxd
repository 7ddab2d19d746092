from nad_agent._c cimport Bytes, FrameRef, i64, u32
from nad_agent.flows._flow cimport CountsRef, FlowRef, PacketInFlowRef
from nad_agent.decode._packet cimport PacketRef
from nad_agent.flows.outbox cimport Outbox

cdef class Reader:
    cdef str stream_name
    cdef Outbox outbox
    cdef int interests

    cdef int on_packet(self, Bytes data, PacketInFlowRef placed) except -1 nogil
    cdef int on_arp(self, Bytes data, FrameRef frame, PacketRef packet, i64 now) except -1 nogil
    cdef int on_review(self, FlowRef flow, i64 now, bint is_final) except -1 nogil
    cdef void warm(self, FlowRef flow) noexcept nogil
    cdef void before_turn(self, FlowRef flow) noexcept nogil
    cdef bint on_increment(self, FlowRef flow, CountsRef counts, u32 new_facts, i64 now, bint is_final) noexcept nogil
    cdef bint after_reviews(self, i64 now, i64 activity_count) noexcept nogil
