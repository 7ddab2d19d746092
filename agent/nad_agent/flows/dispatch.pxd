cimport cython
from nad_agent._c cimport Bytes, FrameRef, i64
from nad_agent.flows._subscribers cimport Subscribers
from nad_agent.flows._flow cimport FlowRef, PacketInFlowRef
from nad_agent.decode._packet cimport PacketRef
from nad_agent.flows.clock cimport Clock
from nad_agent.flows.outbox cimport Outbox
from nad_agent.tables.slots cimport Index

@cython.final
cdef class Dispatch:
    cdef readonly dict readers
    cdef readonly i64 written
    cdef bint is_watching, wants_activity, wants_increments, wants_packets, is_finishing
    cdef Clock clock
    cdef object max_flows, on_flows, on_batch
    cdef Index exempt
    cdef Subscribers[16] of_packets
    cdef Subscribers of_arp, of_reviews, of_increments
    cdef Outbox flows, activity

    cdef int show_packet(self, Bytes data, PacketInFlowRef placed) except -1 nogil
    cdef int show_arp(self, Bytes data, FrameRef frame, PacketRef packet) except -1 nogil
    cdef void warm(self, FlowRef flow) noexcept nogil
    cdef int review(self, FlowRef flow, i64 now) except -1 nogil
    cdef int end_reviews(self, i64 now) except -1 nogil
    cdef int write(self, FlowRef flow, i64 now) except -1 nogil
    cdef int is_watched(self, FlowRef flow) noexcept nogil
    cdef bint is_exempt(self, FlowRef flow) noexcept nogil
    cdef int count_increment(self, FlowRef flow, i64 now, bint is_final) except -1 nogil
    cdef int show_review(self, FlowRef flow, i64 now, bint is_final) except -1 nogil
    cdef int flush_flows(self) except -1 with gil
    cdef int flush_batch(self, i64 now) except -1 with gil
