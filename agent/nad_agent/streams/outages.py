"""The stream of outages: devices keep trying the outside or their resolver, and nothing answers."""

import cython
import numpy as np
from cython.cimports.nad_agent._c import SECOND, Bytes, i64, u64
from cython.cimports.nad_agent.decode._dns import DNS_PORT
from cython.cimports.nad_agent.decode._packet import EndpointsRef, PacketRef
from cython.cimports.nad_agent.decode._wire import ACK, ICMP, ICMPV6, RST, SYN, TCP, UDP
from cython.cimports.nad_agent.flows._flow import ALL_PACKETS, SENT_SYN, PacketInFlowRef
from cython.cimports.nad_agent.flows.outbox import Outbox
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.streams._outage import (
    TRIED_PEERS,
    OutageEventRef,
    PortFlags,
    TriedPeers,
)
from cython.cimports.nad_agent.tables._keys import Address, is_ipv4, mixed, same_address
from cython.cimports.nad_agent.tables.address_ranges import AddressRanges

from nad_agent.flows.streams import Stream

UPLINK, RESOLVER = 0, 1
LEAST_OUTAGE = cython.declare(i64, 30 * SECOND)  # from the first try in vain to the latest
ANSWER_WAIT = cython.declare(i64, 3 * SECOND)  # for the try that would make it an outage
LEAST_TRIES = cython.declare(cython.int, 8)  # devices that are cut off keep retrying
LEAST_PEERS = cython.declare(cython.int, 3)  # one cloud that is down is not the uplink
LEAST_QUESTIONS = cython.declare(cython.int, 2)  # nor is one broken name the resolver
MOST_VOTES = cython.declare(cython.int, 32)  # by which the usual resolver leads the others
LONGEST_PAUSE = cython.declare(i64, 1800 * SECOND)  # between two tries of one outage
_NEVER = cython.declare(i64, 1 << 62)
_NTP_PORT, _QUIC_PORT = cython.declare(cython.int, 123), cython.declare(cython.int, 443)
_ECHO_REQUEST, _ECHO_REQUEST_6 = cython.declare(cython.int, 8), cython.declare(cython.int, 128)
_SERVER_FAILURE, _REFUSED = cython.declare(cython.int, 2), cython.declare(cython.int, 5)


@cython.final
@cython.cclass
class _Tries:
    """Those since the last answer."""

    outbox: Outbox
    what: cython.int
    count: i64
    different: cython.int  # targets
    targets: u64  # a bit for each
    first: i64
    latest: i64
    due: i64  # when it is an outage, unless an answer comes
    is_down: cython.bint

    def __init__(self, outbox: Outbox, what: int) -> None:
        self.outbox, self.what, self.due = outbox, what, _NEVER

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def add(self, target: u64, least: cython.int, now: i64) -> cython.void:
        bit: u64 = cython.cast(u64, 1) << (target * cython.cast(u64, 0x9E3779B97F4A7C15) >> 58)
        if not self.count:
            self.first = now
        self.count += 1
        self.different += not self.targets & bit
        self.targets |= bit
        self.latest = now
        is_enough: cython.bint = self.count >= LEAST_TRIES and self.different >= least
        if is_enough and now - self.first >= LEAST_OUTAGE and not self.is_down:
            self.due = min(self.due, now + ANSWER_WAIT)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def advance(self, now: i64) -> cython.void:
        if now >= self.due:
            self.is_down, self.due = True, _NEVER
            self.report(now, -1)
        if now - self.latest > LONGEST_PAUSE:  # nobody tries any more, so nothing is known
            self.end(now, self.latest)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def end(self, now: i64, end: i64) -> cython.void:
        if self.is_down:
            self.report(now, end)
        self.count = self.different = self.targets = 0
        self.is_down, self.due = False, _NEVER

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def report(self, now: i64, end: i64) -> cython.void:
        event: OutageEventRef = cython.cast(OutageEventRef, self.outbox.place())
        event.time, event.what, event.start, event.end = now, self.what, self.first, end


@cython.final
@cython.cclass
class OutageReader(Reader):
    home = cython.declare(AddressRanges, visibility="public")
    reads_names = cython.declare(cython.bint, visibility="public")
    uplink: _Tries
    resolver: _Tries
    usual_resolver: Address  # devices also try others, which the site may block for good
    votes: cython.int
    tried: TriedPeers
    has_answered: PortFlags
    answers: i64

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream, 0)
        self.interests, self.home = ALL_PACKETS, AddressRanges(())
        self.uplink, self.resolver = _Tries(self.outbox, UPLINK), _Tries(self.outbox, RESOLVER)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        packet: PacketRef = placed.packet
        ends: EndpointsRef = cython.address(packet.ends)
        if self.resolver.count:
            self.resolver.advance(placed.now)
        if self.uplink.count:
            self.uplink.advance(placed.now)
            if self.shows_uplink(placed):
                self.answers += not self.uplink.is_down  # an outage is not the peers' fault
                self.uplink.end(placed.now, placed.now)
        if placed.is_backward and placed.flow.row.backward.length.count == 1:
            self.note_first_answer(placed)
        if ends.protocol == UDP and ends.source_port == DNS_PORT and placed.is_backward:
            self.note_response(data, placed)
        elif _wants_answer(placed) and self.home.holds(ends.source):
            if self.is_outside(ends.destination) and self.may_answer(ends):
                least: cython.int = 1 if self.resolver.is_down else LEAST_PEERS
                self.uplink.add(ends.destination.low ^ ends.destination.high, least, placed.now)
            is_question: cython.bint = ends.protocol == UDP and ends.destination_port == DNS_PORT
            if is_question and self.is_usual(ends.destination):
                # A retry has the size of its question, and another name seldom has.
                question: u64 = ends.source.low << 16 | packet.payload
                self.resolver.add(question, LEAST_QUESTIONS, placed.now)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def may_answer(self, ends: EndpointsRef) -> cython.bint:
        """Not a peer that was silent while others answered, nor a port on which none ever has."""
        key: u64 = _peer_key(ends.destination, ends.destination_port)
        peer = cython.address(self.tried[key % TRIED_PEERS])
        if peer.key != key:
            peer.key, peer.answers = key, self.answers
        if self.answers and not self.has_answered[ends.destination_port]:
            return False
        return bool(peer.answers == self.answers)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def note_first_answer(self, placed: PacketInFlowRef) -> cython.void:
        ends: EndpointsRef = cython.address(placed.packet.ends)
        key: u64 = _peer_key(ends.source, ends.source_port)
        if self.tried[key % TRIED_PEERS].key == key and self.shows_uplink(placed):
            self.tried[key % TRIED_PEERS].key = 0
            self.has_answered[ends.source_port] = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_usual(self, resolver: Address) -> cython.bint:
        return not self.votes or same_address(resolver, self.usual_resolver)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def is_outside(self, address: Address) -> cython.bint:
        """Not multicast, broadcast or 0.0.0.0 either."""
        if is_ipv4(address):
            return 0 < address.low >> 24 & 255 < 224 and not self.home.holds(address)
        return 0 < address.high >> 56 < 255 and not self.home.holds(address)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def shows_uplink(self, placed: PacketInFlowRef) -> cython.bint:
        """A router that is cut off may still send resets and ICMP errors."""
        packet: PacketRef = placed.packet
        ends: EndpointsRef = cython.address(packet.ends)
        if ends.protocol == TCP and packet.flags & RST:
            return False
        if placed.flow.is_reply:  # but an error that goes out answers a packet that came in
            return self.is_outside(ends.destination)
        if self.home.holds(ends.destination):
            return self.is_outside(ends.source)
        # A mirror may show one direction alone. The end of a handshake proves its answer.
        is_opening: cython.bint = placed.flow.row.gap.count < 3 and ends.protocol == TCP
        has_synced: cython.bint = placed.flow.source.sent & SENT_SYN != 0
        is_ack: cython.bint = packet.flags & (SYN | ACK) == ACK
        return is_opening and has_synced and is_ack and self.is_outside(ends.destination)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def note_response(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        ends: EndpointsRef = cython.address(placed.packet.ends)
        code_at: i64 = placed.packet.transport_at + 11  # past UDP's header, in that of DNS
        if self.reads_names and code_at < placed.frame.captured:
            code: cython.int = data[placed.frame.offset + code_at] & 15
            if code in (_SERVER_FAILURE, _REFUSED):
                return 0
        if not self.home.holds(ends.destination):
            return 0
        if self.is_usual(ends.source):
            self.usual_resolver, self.votes = ends.source, min(self.votes + 1, MOST_VOTES)
            self.resolver.end(placed.now, placed.now)
        elif not self.resolver.count or placed.now - self.resolver.latest > LEAST_OUTAGE:
            self.votes -= 1  # the devices are moving to another
            if not self.votes:
                self.resolver.end(placed.now, self.resolver.latest)
        return 0


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _peer_key(address: Address, port: u64) -> u64:
    return mixed(address.low ^ mixed(address.high ^ port))


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _wants_answer(placed: PacketInFlowRef) -> cython.bint:
    ends: EndpointsRef = cython.address(placed.packet.ends)
    if ends.protocol == TCP:
        return placed.packet.flags & (SYN | ACK) == SYN
    if ends.protocol == UDP:
        is_opening: cython.bint = placed.flow.row.backward.length.count == 0
        port: cython.int = ends.destination_port
        return port == DNS_PORT or (is_opening and port in (_NTP_PORT, _QUIC_PORT))
    if ends.protocol == ICMP:
        return ends.icmp_type == _ECHO_REQUEST
    return ends.protocol == ICMPV6 and ends.icmp_type == _ECHO_REQUEST_6


# Whoever wants the stream supplies the reader.
_RECORD = np.dtype([(name, "i8") for name in ("time", "what", "start", "end")])
OUTAGES = Stream("outages", _RECORD, 64)
