cimport cython
from nad_agent._c cimport i64, u32
from nad_agent.tables._keys cimport KeyRef
from nad_agent.tables._rates cimport AllowanceArray
from nad_agent.tables.slots cimport Index, Queues

@cython.final
cdef class Limiter:
    cdef Index index
    cdef Queues queues
    cdef AllowanceArray allowances
    cdef object array
    cdef i64 interval, savings, admissions_spent, reserve_spent
    cdef bint has_reserve
    cdef u32 unadmitted

    cdef bint knows(self, KeyRef key) noexcept nogil
    cdef u32 admit(self, KeyRef key, i64 now) noexcept nogil
    cdef int remember(self, KeyRef key, i64 now) noexcept nogil
    cdef int add(self, KeyRef key, i64 now) noexcept nogil
    cdef void keep(self, int slot, i64 now) noexcept nogil
