# What the meter keeps. NumPy reads the same structs, under the same field names.

from nad_agent._c cimport FrameRef, i64, u8, u16, u32, u64
from nad_agent.decode._packet cimport Endpoints, PacketRef

cdef enum:
    ROW_SECONDS = 120
    FRAGMENT_SECONDS = 30  # that a datagram's other fragments may take, as Linux's ipfrag_time

cdef struct Stat:
    double total
    double spread  # sum of squared distances from the mean
    u32 count, low, high

ctypedef Stat* StatRef

cdef struct Bulk:
    i64 run_start, latest
    u64 run_bytes, bytes
    u32 run_packets, packets, count, duration

ctypedef Bulk* BulkRef

cdef struct Side:  # one direction of a row
    Stat length, gap
    i64 last
    u64 header_bytes
    u32 data_packets, retransmissions, first_payload
    u32 futile_packets  # TCP segments that neither bring nor acknowledge anything new
    u32 reply_packets  # resets and echo replies, which only ever answer another packet
    u16 first_window, least_header
    u32[8] flags  # packets with each TCP flag, FIN first
    Bulk bulk

ctypedef Side* SideRef

cdef struct Row:  # at most 120 s of a conversation: one line of the flow CSV
    i64 stamp  # of the first packet, since the epoch; other times are on the steady clock
    i64 first, last, burst_start
    u32 long_gaps
    int syn_ack_rtt, ack_rtt
    Stat gap, active, idle
    Side forward, backward

ctypedef Row* RowRef

cdef enum:  # what an end has sent
    SENT_ANY = 1
    SENT_SYN = 2
    SENT_SYN_AGAIN = 4
    SENT_FIN = 8
    SENT_RST = 16
    SENT_ACK = 32  # without SYN or RST
    SENT_DATA = 64
    SENT_SEQUENCE = 128  # `next_sequence` is known

cdef struct End:  # one end of a conversation
    u64 mac
    u64 uncounted_frame_bytes  # whole frames, since the last review
    i64 syn_time, hole_time
    u32 initial_sequence, next_sequence, hole_start, hole_end, acknowledged
    u16 ip_at, transport_at  # in its frames, if they are wrapped; else 0
    u16 interface
    u8 sent
    u8 is_full  # its latest segment offered no room for more

ctypedef End* EndRef

cdef enum:  # what is known of a conversation; each is counted in host context, once
    COUNTED = 1
    ANSWERED = 2
    REFUSED = 4
    ESTABLISHED = 8
    ENDED = 16
    ASKED = 32  # the first sender sent data
    SERVED = 64  # the other end did
    GREETED = 128  # and did so first

cdef inline dict fact_bits():
    return dict(
        counted=COUNTED, answered=ANSWERED, refused=REFUSED, established=ESTABLISHED, ended=ENDED,
        asked=ASKED, served=SERVED, greeted=GREETED,
    )

cdef struct Counted:  # how much of a flow its reviews have counted
    i64 time
    u64 bytes_out, bytes_in
    u32 packets_out, packets_in
    u8 facts
    u8 is_open

cdef struct Dialogue:  # how a conversation ended; a message is a run of data in one direction
    u16[3] replies  # the sizes of the server's last messages, the latest first
    u16 request  # of the client's last message
    u16 reply_wait, longest_wait  # milliseconds that the last reply took, and the slowest
    u16 repeated_replies  # that were as long as the one before
    u16 recurring_replies  # that were as long as one of the three before
    u16 replies_sent
    u16 server_ended  # it sent the first FIN or reset

ctypedef Dialogue* DialogueRef

cdef struct Flow:
    Endpoints ends
    End source, destination
    i64 began  # the conversation's first packet
    u32 turns  # times that the sender of data changed
    u32 next_burst  # packets at which to take a snapshot out of turn
    u32 fresh_packets, fresh_time  # from its first sender, between its last two reviews
    u8 facts
    u8 began_backward  # `destination` counts as its first sender: it sent a SYN/ACK, or is_turned
    u8 is_turned  # the end that sent second proved to drive it, and counts as its first sender
    u8 is_refusal  # its first packet was a reset, as a closed port sends
    u8 has_expired  # a router reported that its hop limit ran out
    u8 crowd_role  # kept here by the reader of snapshots
    u8 data_was_backward
    u8 is_closed
    u8 has_fragments
    u8 is_copy  # the translated twin of a flow seen on another interface
    u8 is_reply  # only answers another flow, as an ICMP error does
    u8 is_timed  # its handshake has been handed on
    Dialogue dialogue
    Counted counted
    Row row

ctypedef Flow* FlowRef
ctypedef Flow* FlowArray

cdef struct SlotStatus:  # apart from its flow, which an idle one's reviews then never fetch
    i64 since  # the clock when its row began or, once that is written, ended
    u8 has_row, is_half_open
    u8 is_idle  # since a review, and no later one has anything to count

ctypedef SlotStatus* SlotStatusRef
ctypedef SlotStatus* SlotStatusArray

cdef enum:  # what a stream's reader wants to be shown: any of a sum of these
    NON_TCP_PACKETS = 1
    OPENING_PACKETS = 2  # the first three of a row
    DATA_PACKETS = 4
    DNS_PACKETS = 8
    ALL_PACKETS = 16
    ARP_FRAMES = 32
    REVIEWS = 64  # of an idle flow, only the last
    INCREMENTS = 128  # what a flow has done since its last review

cdef struct PacketInFlow:  # already counted in that flow
    i64 now  # the steady clock, which `packet.time` may lag
    FrameRef frame
    PacketRef packet
    FlowRef flow
    int slot  # the flow's, below `max_flows`; a later flow reuses it
    bint is_backward

ctypedef PacketInFlow* PacketInFlowRef

cdef struct Counts:  # of some flows, over a time; "out" is from their first senders
    i64 since, until
    u64 bytes_out, bytes_in, packets_out, packets_in
    u32 flows, answered, established
    u32 peers, ports
    u32 new_peers, new_ports  # those absent from the period before

ctypedef Counts* CountsRef

cdef struct Activity:  # what a flow did since its last review; "out" is from its first sender
    i64 time  # of the review
    i64 began  # the conversation's first packet
    i64 since, until
    Endpoints ends  # its source is the first sender
    u64 source_mac, destination_mac
    u64 bytes_out, bytes_in, frame_bytes_out, frame_bytes_in
    u32 packets_out, packets_in
    u16 ip_at, transport_at  # as in `End`
    u8 facts, new_facts  # COUNTED is new at a conversation's first review
    u8 began_backward
    u8 has_start  # a SYN was seen, so the connection was not open before the sensor looked

ctypedef Activity* ActivityRef

cdef inline EndRef end_of(FlowRef flow, bint is_backward) noexcept nogil:
    """The end that sends in this direction."""
    return &flow.destination if is_backward else &flow.source

cdef inline SideRef side_of(FlowRef flow, bint is_backward) noexcept nogil:
    return &flow.row.backward if is_backward else &flow.row.forward

cdef inline SideRef outward(FlowRef flow) noexcept nogil:
    """The direction of the flow's first sender."""
    return side_of(flow, flow.began_backward)

cdef inline SideRef inward(FlowRef flow) noexcept nogil:
    return side_of(flow, not flow.began_backward)

cdef inline void reverse(Endpoints* ends) noexcept nogil:
    ends.source, ends.destination = ends.destination, ends.source
    ends.source_port, ends.destination_port = ends.destination_port, ends.source_port

cdef inline object sample_flow():
    cdef Flow flow
    return <Flow[:1]>&flow

cdef inline object sample_activity():
    cdef Activity activity
    return <Activity[:1]>&activity
