# What host context keeps, and the snapshots that it makes. NumPy reads the same structs.

from nad_agent._c cimport i64, u8, u16, u32, u64
from nad_agent.decode._wire cimport ICMP, ICMPV6
from nad_agent.flows._flow cimport Counts, Dialogue, Flow, FlowRef
from nad_agent.tables._keys cimport Address, Key, KeyRef, in_network, make_key, no_address
from nad_agent.tables.members cimport Members

cdef enum:  # `Flow.crowd_role`, as of the flow's last review
    APART_FROM_DESTINATION = 1  # it is no part of the load on that scope
    APART_FROM_SERVICE = 2
    IN_SPREAD = 4  # it is part of a load that is spread over its destination's subnet

cdef enum:
    FIRST_USER_PORT = 1024
    PASSWORD_SLACK = 32  # bytes by which two guesses differ in size, at most
    SIGNATURE_SLACK = 2  # likewise their answers

cdef struct FlowTraits:  # how many of those flows did each thing; kept for the longer window alone
    u32 refused, ended, asked, served, greeted
    u32 same_request, same_source_port, same_size  # as the flow before
    u32 same_subnet  # went to another host in the /24 of the flow before
    u32 next_port  # went to a port just above that of the flow before
    u32 system_port  # went to a port below 1024
    u32 same_reply  # was served exactly as many bytes as the flow that ended before
    u32 overlapping  # began while the flow before was still sending
    u32 expired  # ran out of hops
    u32 rejected  # ended with the server repeating itself, as it does to wrong passwords
    u32 other_request  # sent a few bytes more or fewer than that flow, and got the same answer
    u32 verified  # acknowledged a SYN/ACK from another MAC address, so its source is not forged
    u32 turns
    float seconds  # these two are sums over ended flows

ctypedef FlowTraits* FlowTraitsRef
ctypedef u32* CounterArray  # all its fields but the last

cdef struct Increment:  # what one flow adds to its scopes at a review
    Counts counts
    FlowTraits traits

ctypedef Increment* IncrementRef

cdef struct Window:
    Counts current, previous
    i64 period

ctypedef Window* WindowRef

cdef struct Scope:
    Window recent, past
    FlowTraits traits, former_traits  # of the two periods of `past`
    i64 spent  # until when its budget of snapshots is used up
    i64 counted_period  # of `past`, when it last counted a flow; a mere look rolls its windows too
    i64 routine_due  # when a routine flow next gets one
    u64 last_destination  # its low half
    u64 last_size, last_served
    i64 last_until
    Dialogue last_dialogue
    u32 last_request
    u16 last_source_port, last_port
    Address first_destination
    u32 first_service
    int open
    u8 has_flows  # so that the `last` fields are those of an earlier one
    u8 has_many_channels, has_many_services
    u8 tier  # of eviction

ctypedef Scope* ScopeRef
ctypedef Scope* ScopeArray

cdef enum:  # which of a flow's source, destination and port a scope fixes
    SOURCE
    DESTINATION
    PAIR
    SWEEP  # source and port; this and the later ones narrow the three above to one port
    SERVICE  # destination and port
    CHANNEL  # all three
    SCOPES

cdef struct Context:
    Counts recent, past
    FlowTraits traits
    int open
    Dialogue dialogue  # of the flow that ended last

ctypedef Context* ContextRef

cdef struct Load:  # on a /24 or /64, over 5 to 10 s; a flow counts once at each review
    u64 packets_out, packets_in, bytes_out
    u32 flows, answered, established, hosts

ctypedef Load* LoadRef

cdef struct LongCounts:  # of a scope's flows, over hours
    i64 since
    u32 flows
    u32 suspect  # probes that failed, or sessions that may be logins
    # A pair's probes of ports below 1024; a sweep's in the /24 of the one before; sessions of the
    # size of the one before.
    u32 alike
    u32 rejected, other_request  # as in `FlowTraits`
    u32 members  # distinct hosts or ports among the suspect, estimated

ctypedef LongCounts* LongCountsRef

cdef struct Hours:
    LongCounts sweep, pair  # of probes
    LongCounts service, channel  # of logins

cdef struct Snapshot:
    i64 time
    i64 activity_count  # records of the activity stream that came before it
    u32 rank  # snapshots that were taken just before it, at the same time
    u32 flows_back  # begun lately by the destination towards the source
    u32 flows_by_destination, flows_to_source
    u16 is_login, login_repeats  # see `logins`
    Flow flow
    Context source, destination, pair, service, sweep, channel
    Load subnet  # only if the flow is IN_SPREAD
    Hours hours

ctypedef Snapshot* SnapshotRef

cdef struct LongScope:  # what the long memory keeps of a scope
    LongCounts current, previous
    Members members
    i64 period
    u64 last  # the latest failed probe's host, or the bytes served to the latest login
    u64 last_sent  # by that login

ctypedef LongScope* LongScopeRef
ctypedef LongScope* LongScopeArray

cdef struct Vote:  # Boyer and Moore's running majority
    u32 leader, lead

ctypedef Vote* VoteRef

cdef struct Subnet:
    Load current, previous
    Members hosts
    i64 period
    i64 spent  # as in `Scope`
    Vote protocol, service

ctypedef Subnet* SubnetRef
ctypedef Subnet* SubnetArray

cdef inline Key channel_key(FlowRef flow, bint is_reversed) noexcept nogil:
    cdef bint swap = flow.began_backward != is_reversed
    cdef Address source = flow.ends.destination if swap else flow.ends.source
    cdef Address destination = flow.ends.source if swap else flow.ends.destination
    cdef u64 port = flow.ends.source_port if swap else flow.ends.destination_port
    if flow.ends.protocol == ICMP or flow.ends.protocol == ICMPV6:
        port = flow.ends.icmp_type
    source = in_network(source, flow.ends.vni)
    destination = in_network(destination, flow.ends.vni)
    return make_key(source, destination, port << 16 | flow.ends.protocol << 8)

cdef inline Key scope_key(KeyRef channel, int scope) noexcept nogil:
    cdef Address source = no_address() if scope in (DESTINATION, SERVICE) else channel.one
    cdef Address destination = no_address() if scope in (SOURCE, SWEEP) else channel.other
    cdef u64 service = channel.rest if scope in (SERVICE, SWEEP, CHANNEL) else 0
    return make_key(source, destination, service | scope)

cdef inline bint is_rejected(FlowRef flow) noexcept nogil:
    """The server said the same thing twice, with one message at most after it."""
    cdef u16* replies = flow.dialogue.replies
    return replies[1] != 0 and (replies[0] == replies[1] or replies[1] == replies[2])

cdef inline bint is_other_request(FlowRef flow, u64 last_sent, u64 last_served) noexcept nogil:
    """As another password is. A signature in TLS may differ by a few bytes."""
    cdef i64 more_sent = flow.counted.bytes_out - last_sent
    cdef i64 more_served = flow.counted.bytes_in - last_served
    cdef bint is_same_answer = last_served != 0 and -SIGNATURE_SLACK <= more_served <= SIGNATURE_SLACK
    return is_same_answer and more_sent != 0 and -PASSWORD_SLACK <= more_sent <= PASSWORD_SLACK

cdef inline bint is_next_door(u64 host, u64 other) noexcept nogil:
    """Another host of the same /24."""
    return 0 < host ^ other < 256

cdef inline u64 recent_packets(ScopeRef scope) noexcept nogil:
    return scope.recent.current.packets_out + scope.recent.previous.packets_out

cdef inline u32 flows_in(WindowRef window) noexcept nogil:
    return window.current.flows + window.previous.flows

cdef inline u32 recent_flows(ScopeRef scope) noexcept nogil:
    return flows_in(&scope.recent)

cdef inline object sample_snapshot():
    cdef Snapshot snapshot
    return <Snapshot[:1]>&snapshot
