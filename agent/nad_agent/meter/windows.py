"""The counting inside one scope of host context."""

import cython
from cython.cimports.nad_agent._c import i64, memset, u32, u64
from cython.cimports.nad_agent.meter._flow import (
    Counts,
    CountsRef,
    FlowRef,
    ScopeRef,
    WindowRef,
    flows_in,
    is_rejected,
    outward,
)


def add_increment(scope: ScopeRef, flow: FlowRef, increment: CountsRef) -> cython.void:
    if increment.flows:
        port: u32 = flow.ends.destination_port if flow.began_backward else flow.ends.source_port
        increment.same_source_port = scope.has_flows and port == scope.last_source_port
        scope.last_source_port = port
        port = flow.ends.source_port if flow.began_backward else flow.ends.destination_port
        increment.next_port = 0 < port - scope.last_port <= 4
        increment.system_port = 0 < port < 1024
        scope.last_port = port
        host: u64 = flow.ends.source.low if flow.began_backward else flow.ends.destination.low
        increment.same_subnet = scope.has_flows and 0 < host ^ scope.last_destination < 256
        scope.last_destination = host
        increment.overlapping = flow.began < scope.last_until
        scope.last_until = flow.row.last
        increment.expired = flow.has_expired
        scope.has_flows = True
    if increment.asked:
        increment.same_request = outward(flow).first_payload == scope.last_request
        scope.last_request = outward(flow).first_payload
    if increment.ended:
        size: u64 = flow.counted.bytes_out + flow.counted.bytes_in
        increment.same_size = 19 * size <= 20 * scope.last_size <= 21 * size
        scope.last_size = size
        increment.same_reply = flow.counted.bytes_in == scope.last_served
        scope.last_served = flow.counted.bytes_in
        increment.rejected = is_rejected(flow)
        scope.last_dialogue = flow.dialogue
    _add(cython.address(scope.recent.current), increment)
    _add(cython.address(scope.past.current), increment)


def count_peer(scope: ScopeRef, member: ScopeRef) -> cython.void:
    """Count the narrower scope as one of the scope's peers, before it gets its new flow."""
    scope.recent.current.peers += member.recent.current.flows == 0
    scope.recent.current.new_peers += flows_in(cython.address(member.recent)) == 0
    scope.past.current.peers += member.past.current.flows == 0
    scope.past.current.new_peers += flows_in(cython.address(member.past)) == 0


def count_port(scope: ScopeRef, member: ScopeRef) -> cython.void:
    scope.recent.current.ports += member.recent.current.flows == 0
    scope.recent.current.new_ports += flows_in(cython.address(member.recent)) == 0
    scope.past.current.ports += member.past.current.flows == 0
    scope.past.current.new_ports += flows_in(cython.address(member.past)) == 0


def roll(window: WindowRef, period: i64) -> cython.void:
    if window.period == period:
        return
    if window.period == period - 1:
        window.previous = window.current
    else:
        memset(cython.address(window.previous), 0, cython.sizeof(Counts))
    memset(cython.address(window.current), 0, cython.sizeof(Counts))
    window.period = period


def sum_window(window: WindowRef, counts: CountsRef) -> cython.void:
    counts[0] = window.previous
    _add(counts, cython.address(window.current))
    counts.peers += window.current.new_peers
    counts.ports += window.current.new_ports


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _add(counts: CountsRef, more: CountsRef) -> cython.void:
    if counts.packets_out + counts.packets_in == 0:
        counts.since = more.since
    counts.until = max(counts.until, more.until)
    counts.bytes_out += more.bytes_out
    counts.bytes_in += more.bytes_in
    counts.packets_out += more.packets_out
    counts.packets_in += more.packets_in
    counts.flows += more.flows
    counts.answered += more.answered
    counts.refused += more.refused
    counts.established += more.established
    counts.ended += more.ended
    counts.asked += more.asked
    counts.served += more.served
    counts.greeted += more.greeted
    counts.same_request += more.same_request
    counts.same_source_port += more.same_source_port
    counts.same_size += more.same_size
    counts.same_subnet += more.same_subnet
    counts.next_port += more.next_port
    counts.system_port += more.system_port
    counts.same_reply += more.same_reply
    counts.overlapping += more.overlapping
    counts.expired += more.expired
    counts.rejected += more.rejected
    counts.turns += more.turns
    counts.seconds += more.seconds
