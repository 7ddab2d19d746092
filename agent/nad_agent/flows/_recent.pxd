# What the meter remembers of recent packets, apart from their flows.

from nad_agent._c cimport Bytes, FrameRef, i64, u8, u16, u32, u64
from nad_agent.decode._packet cimport Endpoints, EndpointsRef, PacketRef

cdef struct Datagram:  # a fragmented one
    i64 time
    Endpoints ends
    u8 has_head, is_tunnel
    u16 waiting
    u16[48] waiting_sizes  # of fragments that came before the first
    u16[48] waiting_overheads  # the rest of their frames

ctypedef Datagram* DatagramRef
ctypedef Datagram* DatagramArray

cdef struct Sighting:  # of a flow's first packet
    i64 time
    int slot  # the flow's, which a later flow may have taken
    u16 side
    u8 hop_limit

ctypedef Sighting* SightingRef
ctypedef Sighting* SightingArray

cdef enum:  # an original's role in its direction of a flow
    FIRST
    NUMBERED  # its IP id differs from the one before, so its sender would not repeat it
    UNNUMBERED

cdef struct Direction:
    u16 identification  # of its latest packet
    u8 copies_per_packet  # as its first packet had
    u8 copies_of_data  # the most that its TCP data had
    u8 recurrences  # its latest packets that each equalled one counted just before

ctypedef Direction* DirectionRef
ctypedef Direction* DirectionArray

cdef struct Original:  # a packet that was counted, and may be shown again
    i64 time  # of its latest appearance
    u64 network
    u32 fingerprint
    int direction  # twice its flow's slot, plus 1 if backward; NONE outside a flow
    u16 vantage  # a hash of its link header
    u16 gap  # the longest between its repeats
    u8 hop_limit
    u8 repeats  # with the same link header, which were taken for copies
    u8 copies_left  # with another link header
    u8 role

ctypedef Original* OriginalRef
ctypedef Original* OriginalArray

cdef inline u64 network_of(EndpointsRef ends) noexcept nogil:
    return <u64>ends.vni << 32 | ends.vlans

cdef inline int hop_limit(Bytes data, FrameRef frame, PacketRef packet) except -1 nogil:
    """A decoded packet's TTL, or 0 for ARP."""
    if packet.ends.version == 0:
        return 0
    return data[frame.offset + packet.ip_at + (8 if packet.ends.version == 4 else 7)]
