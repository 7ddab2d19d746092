cimport cython
from nad_agent._c cimport FrameRef, i64
from nad_agent.decode._packet cimport PacketRef
from nad_agent.flows._recent cimport DatagramArray, DatagramRef
from nad_agent.tables._keys cimport KeyRef
from nad_agent.tables.slots cimport Index

@cython.final
cdef class Fragments:
    cdef Index index
    cdef DatagramArray datagrams
    cdef object array

    cdef DatagramRef datagram(self, KeyRef key, i64 time) noexcept nogil
    cdef void note_tunnel(self, PacketRef packet) noexcept nogil
    cdef DatagramRef note_first(self, PacketRef packet) noexcept nogil
    cdef int place_later(self, FrameRef frame, PacketRef packet) noexcept nogil
