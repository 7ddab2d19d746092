cimport cython
from nad_agent._c cimport u64
from nad_agent.decode._hello cimport FingerprintArray, OfferRef
from nad_agent.tables._keys cimport Key, Octets
from nad_agent.tables.slots cimport Index

@cython.final
cdef class Fingerprints:
    cdef Index index
    cdef object array
    cdef FingerprintArray known
    cdef u64 secret

    cdef Key key_of(self, OfferRef offer, bint is_quic) noexcept nogil
    cdef Octets find(self, OfferRef offer, bint is_quic) noexcept nogil
    cdef Octets add(self, OfferRef offer, bint is_quic) except NULL nogil
