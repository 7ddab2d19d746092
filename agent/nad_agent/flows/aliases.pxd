cimport cython
from nad_agent._c cimport u64
from nad_agent.decode._packet cimport EndpointsRef, PacketRef
from nad_agent.flows.table cimport FlowTable
from nad_agent.tables._keys cimport KeyRef
from nad_agent.tables.slots cimport Index

@cython.final
cdef class Aliases:
    cdef FlowTable table
    cdef Index index
    cdef u64[::1] networks

    cdef int note_copy(self, PacketRef copy, u64 network) except -1 nogil
    cdef int note_opening(self, PacketRef packet) except -1 nogil
    cdef int find_flow(self, PacketRef packet) except -2 nogil
    cdef int note(self, KeyRef key, u64 network) except -1 nogil
    cdef int follow(self, KeyRef key, EndpointsRef ends) except -2 nogil
