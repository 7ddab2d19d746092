"""The counting inside one scope of host context."""

import cython
from cython.cimports.nad_agent._c import SECOND, i64, memset, u32, u64
from cython.cimports.nad_agent.meter import _flow as known
from cython.cimports.nad_agent.meter._flow import (
    Counts,
    CountsRef,
    FlowRef,
    ScopeRef,
    SideRef,
    WindowRef,
    flows_in,
    inward,
    outward,
)


def collect_news(flow: FlowRef, now: i64, news: CountsRef) -> cython.void:
    """Take from the flow what has not been counted yet."""
    memset(news, 0, cython.sizeof(Counts))
    out: SideRef = outward(flow)
    back: SideRef = inward(flow)
    facts: u32 = (flow.facts | known.COUNTED) & ~flow.credit.facts
    news.since = flow.began if facts & known.COUNTED else max(flow.credit.time, flow.row.first)
    news.until = flow.row.last
    news.flows = facts & known.COUNTED != 0
    news.answered = facts & known.ANSWERED != 0
    news.refused = facts & known.REFUSED != 0
    news.established = facts & known.ESTABLISHED != 0
    news.asked = facts & known.ASKED != 0
    news.served = facts & known.SERVED != 0
    news.greeted = facts & known.GREETED != 0
    if facts & known.ENDED:
        news.ended = 1
        news.turns = flow.turns
        news.seconds = cython.cast(cython.double, flow.row.last - flow.began) / SECOND
    news.packets_out = out.length.count - flow.credit.packets_out
    news.packets_in = back.length.count - flow.credit.packets_in
    news.bytes_out = cython.cast(u64, out.length.total) - flow.credit.bytes_out
    news.bytes_in = cython.cast(u64, back.length.total) - flow.credit.bytes_in

    flow.credit.time = now
    flow.credit.facts |= facts
    flow.credit.packets_out, flow.credit.packets_in = out.length.count, back.length.count
    flow.credit.bytes_out += news.bytes_out
    flow.credit.bytes_in += news.bytes_in


def add_news(scope: ScopeRef, flow: FlowRef, news: CountsRef) -> cython.void:
    if news.flows:
        port: u32 = flow.ends.destination_port if flow.began_backward else flow.ends.source_port
        news.same_source_port = scope.totals.flows != 0 and port == scope.last_source_port
        scope.last_source_port = port
        port = flow.ends.source_port if flow.began_backward else flow.ends.destination_port
        news.next_port = 0 < port - scope.last_port <= 4
        news.system_port = 0 < port < 1024
        scope.last_port = port
        host: u64 = flow.ends.source.low if flow.began_backward else flow.ends.destination.low
        news.next_door = scope.totals.flows != 0 and 0 < host ^ scope.last_destination < 256
        scope.last_destination = host
    if news.asked:
        news.same_request = outward(flow).first_payload == scope.last_request
        scope.last_request = outward(flow).first_payload
    if news.ended:
        size: u64 = flow.credit.bytes_out + flow.credit.bytes_in
        news.same_size = 19 * size <= 20 * scope.last_size <= 21 * size
        scope.last_size = size
    _add(cython.address(scope.recent.current), news)
    _add(cython.address(scope.past.current), news)
    scope.totals.flows += news.flows
    scope.totals.packets_out += news.packets_out
    scope.totals.packets_in += news.packets_in
    scope.totals.bytes_out += news.bytes_out
    scope.totals.bytes_in += news.bytes_in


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


def narrow(scope: ScopeRef, kind: cython.int) -> cython.void:
    """Turn a copy of a folded source into its pair, sweep or channel."""
    _narrow(cython.address(scope.recent.current), kind)
    _narrow(cython.address(scope.recent.previous), kind)
    _narrow(cython.address(scope.past.current), kind)
    _narrow(cython.address(scope.past.previous), kind)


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
    counts.next_door += more.next_door
    counts.next_port += more.next_port
    counts.system_port += more.system_port
    counts.turns += more.turns
    counts.seconds += more.seconds


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _narrow(counts: CountsRef, kind: cython.int) -> cython.void:
    if kind != known.SWEEP:
        counts.peers = counts.new_peers = 0
    if kind != known.PAIR:
        counts.ports = counts.new_ports = 0
