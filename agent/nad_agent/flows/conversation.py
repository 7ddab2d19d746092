"""Follows a conversation across its rows: who said what, and TCP's handshake, repeats and close."""

import cython
from cython.cimports.nad_agent._c import NONE, i64, u32
from cython.cimports.nad_agent.decode._packet import LATER_FRAGMENT, WHOLE, PacketRef
from cython.cimports.nad_agent.decode._wire import ACK, FIN, ICMP, ICMPV6, RST, SYN, TCP
from cython.cimports.nad_agent.flows import _flow as known
from cython.cimports.nad_agent.flows._flow import (
    DialogueRef,
    EndRef,
    FlowRef,
    SideRef,
    end_of,
    side_of,
)

LEAST_RESEND_TIME = cython.declare(i64, 3000)
LONGEST_RTT = cython.declare(i64, 120_000_000)
LONGEST_STEP = cython.declare(u32, 1 << 24)  # bytes; a number further ahead than this is made up


def starts_anew(flow: FlowRef, packet: PacketRef, is_backward: cython.bint) -> cython.bint:
    """Whether the packet opens another TCP connection between the same ports."""
    if not packet.flags & SYN:
        return False
    if flow.is_closed:
        return True
    if packet.flags & ACK:
        return False
    end: EndRef = end_of(flow, is_backward)
    if end.sent & known.SENT_SYN:
        return packet.sequence != end.initial_sequence
    peer: EndRef = end_of(flow, not is_backward)
    # Unless both ends open at once, or the SYN/ACK was stored before its SYN.
    return end.sent != 0 or not peer.sent & known.SENT_SYN


def brings_new_data(end: EndRef, packet: PacketRef) -> cython.bint:
    """Whether a TCP segment starts at or past all that its sender was seen to send."""
    if packet.payload == 0 or packet.part == LATER_FRAGMENT or not end.sent & known.SENT_SEQUENCE:
        return False
    return _ahead(packet.sequence, end.next_sequence) >= 0


def follow(flow: FlowRef, packet: PacketRef, is_backward: cython.bint) -> cython.void:
    end: EndRef = end_of(flow, is_backward)
    peer: EndRef = end_of(flow, not is_backward)
    is_answer: cython.bint = is_backward != flow.began_backward
    is_from_server: cython.bint = (
        is_answer if flow.is_turned and flow.began_backward else is_backward
    )
    is_new_data: cython.bint = packet.payload != 0
    side: SideRef = side_of(flow, is_backward)
    if packet.ends.protocol != TCP:
        if is_answer:
            flow.facts |= known.ANSWERED
        side.reply_packets += _is_echo_reply(packet)
    elif packet.part != LATER_FRAGMENT:
        side.futile_packets += _is_futile(end, packet)
        end.is_full = packet.window == 0 and not packet.flags & (SYN | RST)
        if packet.flags & RST:
            side.reply_packets += 1
            flow.is_refusal |= not (end.sent | peer.sent) and _is_refusal(packet)
        if packet.flags & (FIN | RST) and not flow.facts & known.ENDED:
            flow.dialogue.server_ended = is_from_server
        if _is_resent(flow, end, packet):
            is_new_data = False
            side.retransmissions += 1
        _time_handshake(flow, end, peer, packet, is_backward)
        _follow_flags(flow, end, peer, packet.flags, is_answer)
    end.sent |= known.SENT_ANY
    flow.has_fragments |= packet.part != WHOLE
    if is_new_data:
        is_first: cython.bint = not (end.sent | peer.sent) & known.SENT_DATA
        is_turn: cython.bint = not is_first and flow.data_was_backward != is_backward
        if is_first and is_answer:
            flow.facts |= known.GREETED
        flow.turns += is_turn
        _follow_dialogue(flow, packet, is_from_server, is_first or is_turn)
        flow.data_was_backward = is_backward
        end.sent |= known.SENT_DATA
        flow.facts |= known.SERVED if is_answer else known.ASKED


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _follow_dialogue(
    flow: FlowRef, packet: PacketRef, is_reply: cython.bint, begins_message: cython.bint
) -> cython.void:
    dialogue: DialogueRef = cython.address(flow.dialogue)
    if not is_reply:
        dialogue.request = _capped(packet.payload + (0 if begins_message else dialogue.request))
        return
    if begins_message:
        is_repeat: cython.bint = packet.payload == dialogue.replies[0]
        dialogue.repeated_replies = _capped(dialogue.repeated_replies + is_repeat)
        is_repeat = is_repeat or packet.payload in (dialogue.replies[1], dialogue.replies[2])
        dialogue.recurring_replies = _capped(dialogue.recurring_replies + is_repeat)
        dialogue.replies_sent = _capped(dialogue.replies_sent + 1)
        is_turned: cython.bint = flow.is_turned & flow.began_backward != 0
        asked: i64 = flow.row.backward.last if is_turned else flow.row.forward.last
        dialogue.reply_wait = _capped((flow.row.last - max(asked, flow.row.first)) // 1000)
        dialogue.longest_wait = max(dialogue.longest_wait, dialogue.reply_wait)
        dialogue.replies[2], dialogue.replies[1] = dialogue.replies[1], dialogue.replies[0]
        dialogue.replies[0] = 0
    dialogue.replies[0] = _capped(dialogue.replies[0] + packet.payload)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _capped(number: i64) -> u32:
    return min(number, 0xFFFF)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_echo_reply(packet: PacketRef) -> cython.bint:
    if packet.ends.protocol == ICMP:
        return packet.ends.icmp_type == 0
    return packet.ends.protocol == ICMPV6 and packet.ends.icmp_type == 129


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_refusal(reset: PacketRef) -> cython.bint:
    """A SYN is refused with sequence number 0 (RFC 9293, 3.10.7.1), and servers use low ports."""
    if reset.flags & (SYN | FIN):
        return False
    return reset.sequence == 0 or reset.ends.source_port < reset.ends.destination_port


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_futile(end: EndRef, packet: PacketRef) -> cython.bint:
    """Notes the segment's acknowledgement too."""
    acknowledges: u32 = packet.acknowledgement - end.acknowledged
    skips: u32 = packet.sequence - end.next_sequence
    is_opening: cython.bint = not end.sent & known.SENT_SEQUENCE or end.acknowledged == 0
    if packet.flags & ACK:
        end.acknowledged = packet.acknowledgement
        if 0 < acknowledges < LONGEST_STEP or (acknowledges and is_opening):
            return False
    return end.sent != 0 and not (packet.payload != 0 and skips < LONGEST_STEP)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _ahead(sequence: u32, of: u32) -> cython.int:
    """Signed distance in a sequence space that wraps (RFC 1982)."""
    return cython.cast(cython.int, sequence - of)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_resent(flow: FlowRef, end: EndRef, packet: PacketRef) -> cython.bint:
    """Whether the segment uses sequence space that its sender has used before."""
    if packet.flags & RST:
        return False
    size: u32 = packet.payload + (packet.flags & SYN != 0) + (packet.flags & FIN != 0)
    stop: u32 = packet.sequence + size
    if not end.sent & known.SENT_SEQUENCE:
        end.sent |= known.SENT_SEQUENCE
        end.next_sequence = end.hole_start = end.hole_end = stop
        return False
    ahead: cython.int = _ahead(packet.sequence, end.next_sequence)
    if ahead > 0:
        if packet.time - end.hole_time > _resend_time(flow) or end.hole_start == end.hole_end:
            end.hole_start = end.next_sequence
        end.hole_end, end.hole_time = packet.sequence, packet.time
    if _ahead(stop, end.next_sequence) > 0:
        end.next_sequence = stop
    if ahead >= 0 or size == 0:
        return False
    if ahead == -1 and size == 1 and packet.payload == 1:  # a keep-alive (RFC 9293, 3.8.4)
        return False
    # What fills a hole sooner than its sender could have learned of it was only overtaken.
    return not (
        _ahead(packet.sequence, end.hole_start) >= 0
        and _ahead(stop, end.hole_end) <= 0
        and packet.time - end.hole_time < _resend_time(flow)
    )


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _resend_time(flow: FlowRef) -> i64:
    if flow.row.syn_ack_rtt < 0 or flow.row.ack_rtt < 0:
        return LEAST_RESEND_TIME
    return flow.row.syn_ack_rtt + flow.row.ack_rtt


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _time_handshake(
    flow: FlowRef, end: EndRef, peer: EndRef, packet: PacketRef, is_backward: cython.bint
) -> cython.void:
    flags: u32 = packet.flags & (SYN | ACK | RST)
    if flags & SYN:
        if end.sent & known.SENT_SYN:
            end.sent |= known.SENT_SYN_AGAIN
            return
        end.sent |= known.SENT_SYN
        end.initial_sequence, end.syn_time = packet.sequence, packet.time
        if flags == SYN | ACK and is_backward:
            flow.row.syn_ack_rtt = _round_trip(peer, packet)
    elif flags == ACK and not is_backward and not end.sent & known.SENT_ACK:
        flow.row.ack_rtt = _round_trip(peer, packet)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _round_trip(peer: EndRef, packet: PacketRef) -> cython.int:
    """Since the peer's SYN, if the packet answers it and it was sent once (Karn's rule)."""
    elapsed: i64 = packet.time - peer.syn_time
    if (
        peer.sent & (known.SENT_SYN | known.SENT_SYN_AGAIN) == known.SENT_SYN
        and _ahead(packet.acknowledgement, peer.initial_sequence) > 0
        and _ahead(packet.acknowledgement, peer.next_sequence) <= 0
        and 0 <= elapsed <= LONGEST_RTT
    ):
        return elapsed
    return NONE


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _follow_flags(
    flow: FlowRef, end: EndRef, peer: EndRef, flags: u32, is_answer: cython.bint
) -> cython.void:
    if flags & RST:
        flow.is_closed = True
        end.sent |= known.SENT_RST
        if is_answer and not flow.facts & known.ANSWERED:
            flow.facts |= known.REFUSED
    else:
        if is_answer:
            flow.facts |= known.ANSWERED
        if flags & FIN:
            end.sent |= known.SENT_FIN
        elif flags & ACK and end.sent & peer.sent & known.SENT_FIN:
            flow.is_closed = True
        if flags & (SYN | ACK) == ACK:
            end.sent |= known.SENT_ACK
            # After its own SYN is enough, so that a capture of one direction shows it too.
            if end.sent & known.SENT_SYN or peer.sent & (known.SENT_SYN | known.SENT_ACK):
                flow.facts |= known.ESTABLISHED
    if flow.facts & known.ESTABLISHED and flags & (FIN | RST):
        flow.facts |= known.ENDED
