"""Who drives a conversation, when that is not whoever was seen to send first.

A capture may begin with a reply, and an attacker can draw one packet from its victim.
"""

import cython
from cython.cimports.nad_agent._c import u32, u64
from cython.cimports.nad_agent.decode._wire import TCP
from cython.cimports.nad_agent.flows import _flow as known
from cython.cimports.nad_agent.flows._flow import EndRef, FlowRef, SideRef, end_of, inward, outward

ONE_SIDED_PACKETS = cython.declare(u32, 128)
MANY_RESETS = cython.declare(u32, 16)
ONE_SIDED_RATIO = cython.declare(u64, 32)


def should_turn(flow: FlowRef) -> cython.bint:
    out: SideRef = outward(flow)
    back: SideRef = inward(flow)
    if flow.is_turned or back.length.count == 0 or _drowns(flow, out, back):
        return False
    if _drowns(flow, back, out):
        return True
    if _mostly_replies(back):
        return False
    has_dialled: cython.bint = not flow.began_backward and flow.source.sent & known.SENT_SYN != 0
    if has_dialled:  # a scanner resets each connection that it opens, but only once
        return _mostly_replies(out) and out.reply_packets >= MANY_RESETS
    return flow.began_backward != 0 or _mostly_replies(out) or _began_at_server(flow)


def turn(flow: FlowRef) -> cython.void:
    """Make the other end the first sender. Host context then counts the flow as a new one."""
    flow.is_turned, flow.began_backward = True, not flow.began_backward
    driver: EndRef = end_of(flow, flow.began_backward)
    other: EndRef = end_of(flow, not flow.began_backward)
    back: SideRef = inward(flow)
    is_refused: cython.bint = flow.ends.protocol == TCP and back.reply_packets == back.length.count
    flow.facts &= known.ESTABLISHED | known.ENDED
    flow.facts |= known.REFUSED if is_refused else known.ANSWERED
    flow.facts |= known.ASKED if driver.sent & known.SENT_DATA else 0
    flow.facts |= known.SERVED if other.sent & known.SENT_DATA else 0
    flow.is_refusal = False
    flow.counted.facts = 0
    counted = cython.address(flow.counted)
    counted.packets_out, counted.packets_in = counted.packets_in, counted.packets_out
    counted.bytes_out, counted.bytes_in = counted.bytes_in, counted.bytes_out


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _drowns(flow: FlowRef, side: SideRef, other: SideRef) -> cython.bint:
    """One side sends nearly everything, and if that is TCP, to no purpose."""
    return (
        side.length.count >= ONE_SIDED_PACKETS
        and side.length.count >= ONE_SIDED_RATIO * other.length.count
        and (flow.ends.protocol != TCP or 2 * side.futile_packets > side.length.count)
    )


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _mostly_replies(side: SideRef) -> cython.bint:
    return 2 * side.reply_packets > side.length.count


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _began_at_server(flow: FlowRef) -> cython.bint:
    """By the ports alone. UDP peers send from registered ports to any other, so those say less."""
    first_client_port: u32 = 1024
    if flow.ends.protocol == TCP and flow.ends.source_port >= first_client_port:
        first_client_port = 32768
    return flow.ends.source_port < first_client_port <= flow.ends.destination_port
