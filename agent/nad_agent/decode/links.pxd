from nad_agent._c cimport Bytes, FrameRef, u32
from nad_agent.decode._packet cimport CursorRef, PacketRef

cdef int open_link(Bytes data, u32 link, CursorRef cursor, PacketRef packet) except -1 nogil
cdef int find_ip(Bytes data, CursorRef cursor, PacketRef packet) except -1 nogil
cdef bint is_outgoing(Bytes data, FrameRef frame) except -1 nogil
