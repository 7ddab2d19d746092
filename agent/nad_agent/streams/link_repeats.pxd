cimport cython
from nad_agent._c cimport i64, u64
from nad_agent.decode._link cimport HolderArray, LinkRecordRef
from nad_agent.tables._keys cimport Address
from nad_agent.tables.slots cimport Index

@cython.final
cdef class Repeats:
    cdef Index index
    cdef HolderArray holders
    cdef object array
    cdef i64 news

    cdef int find(self, LinkRecordRef record, Address address, bint adds) noexcept nogil
    cdef bint keeps_to(self, LinkRecordRef record, u64 address) noexcept nogil
    cdef bint is_repeat(self, LinkRecordRef record, bint is_new_question) noexcept nogil
