cimport cython
from nad_agent._c cimport Bytes, i64, u64
from nad_agent.decode._dns cimport Message, Name
from nad_agent.decode._link cimport LinkRecordRef
from nad_agent.flows._flow cimport PacketInFlowRef
from nad_agent.streams._name_answers cimport QuestionArray, QuestionRef
from nad_agent.tables._keys cimport Address, Key
from nad_agent.tables.address_ranges cimport AddressRanges
from nad_agent.tables.slots cimport Index

@cython.final
cdef class NameAnswers:
    cdef Index asked, owned
    cdef QuestionArray questions
    cdef object array
    cdef Message message
    cdef Name name
    cdef Address address
    cdef u64 name_hash, sender, forger, other
    cdef int port

    cdef int read(self, Bytes data, PacketInFlowRef placed, AddressRanges home) except -1 nogil
    cdef int read_dns(self, Bytes data, PacketInFlowRef placed, AddressRanges home) except -1 nogil
    cdef int read_mdns(self, Bytes data, PacketInFlowRef placed) except -1 nogil
    cdef bint read_answer(self, Bytes data) except -1 nogil
    cdef bint is_local_host(self) noexcept nogil
    cdef void keep_first_label(self) noexcept nogil
    cdef QuestionRef recent(self, Key key, i64 now, bint is_asked) noexcept nogil
    cdef void fill(self, LinkRecordRef record, int sort) noexcept nogil
