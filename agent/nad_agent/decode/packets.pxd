from nad_agent._c cimport Bytes, FrameRef
from nad_agent.decode._packet cimport PacketRef

cdef int decode(Bytes data, FrameRef frame, PacketRef packet, PacketRef arp) except -1 nogil
cdef int decode_quote(Bytes data, FrameRef frame, PacketRef error, PacketRef quoted) except -1 nogil
