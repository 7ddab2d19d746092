"""The counting inside one scope of host context."""

import cython
from cython.cimports.nad_agent._c import SECOND, i64, memset, u32, u64
from cython.cimports.nad_agent.detectors.attacks.context._context import (
    FIRST_USER_PORT,
    ContextRef,
    CounterArray,
    FlowTraits,
    FlowTraitsRef,
    IncrementRef,
    ScopeRef,
    WindowRef,
    flows_in,
    is_next_door,
    is_other_request,
    is_rejected,
)
from cython.cimports.nad_agent.flows import _flow as known
from cython.cimports.nad_agent.flows._flow import Counts, CountsRef, FlowRef, outward
from cython.cimports.nad_agent.tables._ageing import roll

NEXT_PORT_STEP = cython.declare(u32, 4)  # a scan in order may lose a few probes


def note_traits(flow: FlowRef, new_facts: u32, traits: FlowTraitsRef) -> cython.void:
    """Those that depend on no scope."""
    memset(traits, 0, cython.sizeof(FlowTraits))
    traits.refused = new_facts & known.REFUSED != 0
    traits.asked = new_facts & known.ASKED != 0
    traits.served = new_facts & known.SERVED != 0
    traits.greeted = new_facts & known.GREETED != 0
    if new_facts & known.ESTABLISHED and flow.row.ack_rtt >= 0 and not flow.began_backward:
        traits.verified = flow.source.mac != flow.destination.mac or flow.source.mac == 0
    if new_facts & known.ENDED:
        traits.ended, traits.turns = 1, flow.turns
        traits.seconds = cython.cast(cython.double, flow.row.last - flow.began) / SECOND


def add_increment(scope: ScopeRef, flow: FlowRef, increment: IncrementRef) -> cython.void:
    if increment.counts.flows:
        port: u32 = flow.ends.destination_port if flow.began_backward else flow.ends.source_port
        increment.traits.same_source_port = scope.has_flows and port == scope.last_source_port
        scope.last_source_port = port
        port = flow.ends.source_port if flow.began_backward else flow.ends.destination_port
        increment.traits.next_port = 0 < port - scope.last_port <= NEXT_PORT_STEP
        increment.traits.system_port = 0 < port < FIRST_USER_PORT
        scope.last_port = port
        host: u64 = flow.ends.source.low if flow.began_backward else flow.ends.destination.low
        increment.traits.same_subnet = scope.has_flows and is_next_door(
            host, scope.last_destination
        )
        scope.last_destination = host
        increment.traits.overlapping = flow.began < scope.last_until
        scope.last_until = flow.row.last
        increment.traits.expired = flow.has_expired
        scope.has_flows = True
    if increment.traits.asked:
        increment.traits.same_request = outward(flow).first_payload == scope.last_request
        scope.last_request = outward(flow).first_payload
    if increment.traits.ended:
        size: u64 = flow.counted.bytes_out + flow.counted.bytes_in
        increment.traits.same_size = 19 * size <= 20 * scope.last_size <= 21 * size
        sent: u64 = scope.last_size - scope.last_served
        increment.traits.other_request = is_other_request(flow, sent, scope.last_served)
        scope.last_size = size
        increment.traits.same_reply = flow.counted.bytes_in == scope.last_served
        scope.last_served = flow.counted.bytes_in
        increment.traits.rejected = is_rejected(flow)
        scope.last_dialogue = flow.dialogue
    _add(cython.address(scope.recent.current), cython.address(increment.counts))
    _add(cython.address(scope.past.current), cython.address(increment.counts))
    _add_traits(cython.address(scope.traits), cython.address(increment.traits))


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


def roll_scope(scope: ScopeRef, recent_period: i64, past_period: i64) -> cython.void:
    _roll(cython.address(scope.recent), recent_period)
    if scope.past.period != past_period:
        current, previous = cython.address(scope.traits), cython.address(scope.former_traits)
        roll(current, previous, cython.sizeof(FlowTraits), past_period - scope.past.period)
        _roll(cython.address(scope.past), past_period)


def sum_periods(scope: ScopeRef, context: ContextRef) -> cython.void:
    _sum(cython.address(scope.recent), cython.address(context.recent))
    _sum(cython.address(scope.past), cython.address(context.past))
    context.traits = scope.former_traits
    _add_traits(cython.address(context.traits), cython.address(scope.traits))


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _roll(window: WindowRef, period: i64) -> cython.void:
    current, previous = cython.address(window.current), cython.address(window.previous)
    roll(current, previous, cython.sizeof(Counts), period - window.period)
    window.period = period


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _sum(window: WindowRef, counts: CountsRef) -> cython.void:
    counts[0] = window.previous
    _add(counts, cython.address(window.current))
    counts.peers += window.current.new_peers
    counts.ports += window.current.new_ports


@cython.cfunc
@cython.nogil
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
    counts.established += more.established


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _add_traits(traits: FlowTraitsRef, more: FlowTraitsRef) -> cython.void:
    added: FlowTraits = more[0]  # a copy cannot overlap, so the sums are done several at once
    sums: CounterArray = cython.cast(CounterArray, traits)
    terms: CounterArray = cython.cast(CounterArray, cython.address(added))
    number: cython.int
    for number in range(cython.sizeof(FlowTraits) // cython.sizeof(u32) - 1):
        sums[number] += terms[number]
    traits.seconds += added.seconds
