cimport cython
from nad_agent._c cimport i64
from nad_agent.detectors.attacks.context._context cimport LongCountsRef, LongScopeArray, LongScopeRef
from nad_agent.flows._flow cimport FlowRef
from nad_agent.tables._keys cimport KeyRef
from nad_agent.tables.slots cimport Index, Queues

@cython.final
cdef class LongMemory:
    cdef Index index
    cdef Queues tiers
    cdef LongScopeArray entries
    cdef object array
    cdef i64 period

    cdef void set_time(self, i64 now) noexcept nogil
    cdef void warm(self, KeyRef channel, int stop) noexcept nogil
    cdef bint count_probe(self, FlowRef flow, KeyRef channel, bint is_fast) noexcept nogil
    cdef bint count_session(self, FlowRef flow, KeyRef channel, bint is_format_2) noexcept nogil
    cdef LongScopeRef count(self, FlowRef flow, KeyRef channel, int scope, bint is_suspect) noexcept nogil
    cdef LongScopeRef rolled(self, int slot) noexcept nogil
    cdef int add(self, KeyRef key) noexcept nogil
    cdef void read(self, KeyRef channel, int scope, LongCountsRef counts) noexcept nogil
