cimport cython
from nad_agent._c cimport i64, u32
from nad_agent.flows._flow cimport FlowArray, FlowRef, SlotStatusArray
from nad_agent.flows.dispatch cimport Dispatch
from nad_agent.tables._keys cimport KeyRef
from nad_agent.tables.slots cimport Index, Queues

@cython.final
cdef class FlowTable:
    cdef readonly i64 evicted
    cdef Index index
    cdef Queues stages, half_open
    cdef FlowArray flows
    cdef SlotStatusArray statuses
    cdef tuple arrays
    cdef int most_half_open
    cdef Dispatch dispatch
    cdef i64[10] stage_ages
    cdef i64 next_tick

    cdef int add(self, KeyRef key, i64 now) except -1 nogil
    cdef int evict(self, int slot, i64 now) except -1 nogil
    cdef void open_row(self, int slot, i64 now) noexcept nogil
    cdef void leave_half_open(self, int slot) noexcept nogil
    cdef bint continues(self, int slot, i64 time) noexcept nogil
    cdef int close_row(self, int slot, i64 now) except -1 nogil
    cdef int advance(self, i64 now) except -1 nogil
    cdef int finish(self, i64 now) except -1 nogil
    cdef int review(self, int slot, int stage, i64 now) except -1 nogil
    cdef int retire(self, int slot, i64 now) except -1 nogil
    cdef int tick(self, i64 now) except -1 nogil
    cdef void warm_look_up(self, u32 hashed) noexcept nogil
    cdef void warm_evictions(self, int slot) noexcept nogil
    cdef void warm_reviews(self, int slot) noexcept nogil
    cdef i64 deadline(self, int stage) noexcept nogil
    cdef void forget(self, int slot) noexcept nogil
    cdef int closed_conversations(self) noexcept nogil
    cdef int oldest(self) noexcept nogil
