cimport cython
from nad_agent._c cimport Bytes, FrameRef, u32
from nad_agent.decode._packet cimport PacketRef
from nad_agent.flows._flow cimport EndRef, FlowRef
from nad_agent.flows.aliases cimport Aliases
from nad_agent.flows.clock cimport Clock
from nad_agent.flows.copies cimport Copies
from nad_agent.flows.dispatch cimport Dispatch
from nad_agent.flows.table cimport FlowTable
from nad_agent.flows.translation cimport Translations
from nad_agent.tables._keys cimport KeyRef

@cython.final
cdef class FlowAssembler:
    cdef FlowTable table
    cdef Dispatch dispatch
    cdef Clock clock
    cdef Aliases aliases
    cdef Copies copies
    cdef Translations translations
    cdef bint has_many_interfaces

    cdef int place(self, Bytes data, FrameRef frame, PacketRef packet) except -1 nogil
    cdef int place_by_key(
        self, Bytes data, FrameRef frame, PacketRef packet, KeyRef key, u32 hashed
    ) except -1 nogil
    cdef inline int find_flow(self, KeyRef key, u32 hashed, PacketRef packet) except -2 nogil
    cdef inline bint renew_if_over(self, int slot, PacketRef packet) except -1 nogil
    cdef bint take_over(self, FlowRef flow, EndRef sender, PacketRef packet) except -1 nogil
    cdef void begin_conversation(self, int slot, PacketRef packet) noexcept nogil
    cdef void begin_row(self, int slot, PacketRef packet) noexcept nogil
    cdef inline int watch(self, FlowRef flow, Bytes data, FrameRef frame, PacketRef packet) except -1 nogil
