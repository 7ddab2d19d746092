from nad_agent._c cimport Bytes
from nad_agent.decode._packet cimport CursorRef, PacketRef

cdef bint enter_tunnel(Bytes data, CursorRef cursor, PacketRef packet) except -1 nogil
