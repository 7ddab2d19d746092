cimport cython
from nad_agent._c cimport i64
from nad_agent.tables._keys cimport Address, RangeArray

@cython.final
cdef class AddressRanges:
    cdef object array
    cdef RangeArray ranges
    cdef i64 ipv4_count, count

    cdef bint holds(self, Address address) noexcept nogil
