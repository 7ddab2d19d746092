# What the streams of requests and responses have in common.

from nad_agent._c cimport i64, u8, u16, u32, u64
from nad_agent.flows._flow cimport EndRef, PacketInFlowRef, end_of, reverse
from nad_agent.decode._packet cimport Endpoints

cdef struct Envelope:  # the packet that a message came in
    i64 time
    Endpoints ends  # its source is the client, whichever way the message went
    u64 client_mac, server_mac
    u32 payload, frame_bytes
    u16 ip_at, transport_at  # as in `End`
    u8 is_response
    u8 opens_flow

ctypedef Envelope* EnvelopeRef

cdef struct Echo:  # an ICMP echo request or reply, without its data
    Envelope envelope
    u32 number  # its identifier and sequence number
    u8 is_fragment  # so its size is unknown

ctypedef Echo* EchoRef

cdef inline EndRef sender(PacketInFlowRef placed) noexcept nogil:
    return end_of(placed.flow, placed.is_backward)

cdef inline EndRef receiver(PacketInFlowRef placed) noexcept nogil:
    return end_of(placed.flow, not placed.is_backward)

cdef inline void fill_envelope(EnvelopeRef envelope, PacketInFlowRef placed, bint is_response) noexcept nogil:
    envelope.time, envelope.ends = placed.now, placed.packet.ends
    envelope.client_mac, envelope.server_mac = sender(placed).mac, receiver(placed).mac
    if is_response:
        reverse(&envelope.ends)
        envelope.client_mac, envelope.server_mac = envelope.server_mac, envelope.client_mac
    envelope.payload, envelope.frame_bytes = placed.packet.payload, placed.frame.wire
    envelope.ip_at, envelope.transport_at = sender(placed).ip_at, sender(placed).transport_at
    envelope.is_response = is_response
    envelope.opens_flow = placed.flow.row.gap.count == 0 or (
        placed.flow.row.forward.data_packets + placed.flow.row.backward.data_packets == 1
        and placed.packet.flags != 0  # TCP's first data
    )

cdef inline object sample_echo():
    cdef Echo echo
    return <Echo[:1]>&echo
