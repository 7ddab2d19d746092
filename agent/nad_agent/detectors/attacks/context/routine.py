"""Tells routine flows: served, light, and no more of them than in the five minutes before.

Nearly every flow of a busy network nears some floor. Traffic that has gone on at one level was
scored in full while it was new, and a sample of it is enough from then on.
"""

import cython
from cython.cimports.nad_agent._c import NONE, u32, u64
from cython.cimports.nad_agent.detectors.attacks.context._context import (
    CHANNEL,
    SCOPES,
    SOURCE,
    FlowTraitsRef,
    ScopeRef,
    is_rejected,
    recent_flows,
    recent_packets,
)
from cython.cimports.nad_agent.detectors.attacks.context.counts import HostContext
from cython.cimports.nad_agent.flows import _flow as known
from cython.cimports.nad_agent.flows._flow import CountsRef, FlowRef

from nad_agent.detectors.attacks.context import floors

BUSY_PACKETS = cython.declare(u32, floors.BUSY_PACKETS)
MANY_FLOWS = cython.declare(u32, floors.MANY_FLOWS)
FLOOD_PACKETS = cython.declare(u64, floors.FLOOD_PACKETS)
BURST_PART = cython.declare(u32, 10)  # of five minutes: three times the share of 10 s


def is_routine(context: HostContext, flow: FlowRef) -> cython.bint:
    """Of the flow that host context counted last."""
    channel: ScopeRef = context.held[CHANNEL]
    if (
        context.held[SOURCE].past.previous.flows < MANY_FLOWS
        or not flow.facts & known.SERVED
        or flow.fresh_packets >= BUSY_PACKETS
        or is_rejected(flow)
        or max(recent_flows(channel), channel.open) >= MANY_FLOWS
        or _has_like_answers(channel)
    ):
        return False
    number: cython.int
    for number in range(SCOPES):
        if context.held_slots[number] != NONE and _has_grown(context.held[number]):
            return False
    return True


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _has_like_answers(channel: ScopeRef) -> cython.bint:
    """As wrong passwords get."""
    now: FlowTraitsRef = cython.address(channel.traits)
    before: FlowTraitsRef = cython.address(channel.former_traits)
    alike: u32 = now.same_reply + now.rejected + before.same_reply + before.rejected
    return 4 * alike > now.ended + before.ended


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _has_grown(scope: ScopeRef) -> cython.bint:
    """To twice the earlier period, or in the last 10 s to three times their share of it."""
    before: CountsRef = cython.address(scope.past.previous)
    return (
        scope.past.current.flows >= 2 * before.flows + MANY_FLOWS
        or recent_flows(scope) >= before.flows // BURST_PART + MANY_FLOWS
        or recent_packets(scope) >= before.packets_out // BURST_PART + FLOOD_PACKETS
    )
