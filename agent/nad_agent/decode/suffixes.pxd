cimport cython
from nad_agent._c cimport Bytes, u8, u64
from nad_agent.decode._dns cimport DomainsRef, NameRef

@cython.final
cdef class PublicSuffixes:
    cdef u64[32768] hashes
    cdef u8[32768] rules
    cdef list unencoded
    cdef bint is_encoded

    cdef int read_rules(self, Bytes text, int shift) except -1
    cdef int add_rule(self, Bytes text, int start, int end, int shift) except -1
    cdef int encode_rules(self) except -1 with gil
    cdef int slot(self, u64 suffix) noexcept nogil
    cdef int split(self, NameRef name, DomainsRef domains) except -1 nogil
