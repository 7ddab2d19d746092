"""Fills the stream of link messages, at a rate that Python can take whatever arrives."""

import cython
import numpy as np
from cython.cimports.nad_agent._c import (
    NONE,
    SECOND,
    Bytes,
    FrameRef,
    i64,
    memcpy,
    memory_of,
    memset,
    u32,
    u64,
)
from cython.cimports.nad_agent.decode import _link as link
from cython.cimports.nad_agent.decode._dns import MDNS_PORT
from cython.cimports.nad_agent.decode._link import (
    LinkRecord,
    LinkRecordRef,
    TimeArray,
    is_group_mac,
    read_mac,
)
from cython.cimports.nad_agent.decode._packet import LATER_FRAGMENT, PacketRef
from cython.cimports.nad_agent.decode._wire import ICMPV6, TCP, UDP
from cython.cimports.nad_agent.decode.dhcp import DhcpDecoder, read_dhcpv6
from cython.cimports.nad_agent.decode.neighbours import read_arp, read_discovery
from cython.cimports.nad_agent.flows._flow import (
    ANSWERED,
    ARP_FRAMES,
    ESTABLISHED,
    NON_TCP_PACKETS,
    OPENING_PACKETS,
    FlowRef,
    PacketInFlowRef,
)
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.streams.link_repeats import Repeats
from cython.cimports.nad_agent.streams.name_answers import NameAnswers
from cython.cimports.nad_agent.tables._keys import (
    Address,
    Key,
    load_address,
    make_key,
    no_address,
    store_address,
)
from cython.cimports.nad_agent.tables.address_ranges import AddressRanges
from cython.cimports.nad_agent.tables.limiter import Limiter
from cython.cimports.nad_agent.tables.slots import Index

from nad_agent import MINUTE
from nad_agent.flows.records import Records
from nad_agent.flows.streams import Stream
from nad_agent.streams.link_repeats import LAST_REPEATS

ANSWER_TIME = cython.declare(i64, 3 * SECOND)  # a later reply counts as unasked
MAX_QUESTIONS = 8192
QUESTION_MEMORY = cython.declare(i64, 300 * SECOND)  # after which one is new again, as a sweep is
VRRP = cython.declare(cython.int, 112)  # CARP has the same protocol number
HSRP_PORT = cython.declare(cython.int, 1985)


@cython.final
@cython.cclass
class LinkReader(Reader):
    shed = cython.declare(i64, visibility="readonly")
    reads_names = cython.declare(cython.bint, visibility="public")  # DHCP and DNS
    names: NameAnswers
    repeats: Repeats
    dhcp: DhcpDecoder
    record: LinkRecord  # the one being read
    home = cython.declare(AddressRanges, visibility="public")
    questions: Index  # who asked lately for which address
    asked_at: TimeArray
    asked_array: object
    senders: Limiter
    claimed: Limiter
    clients: Limiter
    servers: Limiter
    sightings: Limiter
    forwarders: Limiter
    last_forwarder: u64  # spares a look-up for each packet of a flood that a router forwards
    last_forwarded: i64

    def __init__(self, stream: Stream) -> None:
        assert stream.record_type.itemsize == cython.sizeof(LinkRecord)
        super().__init__(stream, 0)
        self.interests = ARP_FRAMES | NON_TCP_PACKETS | OPENING_PACKETS
        self.home, self.names, self.repeats = AddressRanges(()), NameAnswers(), Repeats()
        self.questions, self.asked_array = Index(MAX_QUESTIONS), np.zeros(MAX_QUESTIONS, np.int64)
        self.asked_at = cython.cast(TimeArray, memory_of(self.asked_array))
        # A sender's burst is enough to show a sweep.
        self.senders = Limiter(48, 8 * SECOND, has_reserve=True)
        self.claimed = Limiter(16, 8 * SECOND)
        self.clients = Limiter(8, 8 * SECOND)
        self.servers = Limiter(4, 30 * SECOND, has_reserve=True)
        self.sightings, self.forwarders = Limiter(1, MINUTE), Limiter(1, MINUTE)
        self.dhcp = DhcpDecoder()

    def end_batch(self) -> dict[str, Records]:
        return {self.stream_name: self.outbox.take(), LAST_REPEATS.name: self.repeats.take()}

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_arp(self, data: Bytes, frame: FrameRef, packet: PacketRef, now: i64) -> cython.int:
        self.begin(data, frame, packet, now)
        record: LinkRecordRef = cython.address(self.record)
        start: i64 = frame.offset
        record.sort = read_arp(data, start + packet.arp_at, start + frame.captured, record)
        return self.pass_claim()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        if placed.packet.ends.protocol != TCP and self.read_message(data, placed):
            return 0
        if placed.flow.row.gap.count < 3:  # a row's first packets show who is there
            self.note_ends(data, placed)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def read_message(self, data: Bytes, placed: PacketInFlowRef) -> cython.bint:
        """Whether the packet is of a protocol that anyone may send under any address."""
        packet: PacketRef = placed.packet
        ends = cython.address(packet.ends)
        start: i64 = placed.frame.offset
        at: i64 = start + packet.transport_at
        end: i64 = min(start + placed.frame.captured, at + packet.header + packet.payload)
        record: LinkRecordRef = cython.address(self.record)
        if packet.part == LATER_FRAGMENT:
            return True
        if ends.protocol == ICMPV6 and 133 <= ends.icmp_type <= 136:
            # Hosts drop what a router has forwarded (RFC 4861, 6.1.2 and 7.1).
            if (
                ends.icmp_type != 133
                and ends.version == 6
                and data[start + packet.ip_at + 7] == 255
            ):
                self.begin_packet(data, placed)
                record.sort = read_discovery(data, start + packet.ip_at + 8, at, end, record)
                self.pass_claim()
            return True
        port: cython.int = link.DHCP_PORT if ends.version == 4 else link.DHCPV6_PORT
        client_port: cython.int = port + 1 if ends.version == 4 else port - 1
        if ends.protocol == UDP and ends.destination_port in (port, client_port):
            # What goes between a relay and its server is not said on the clients' link.
            if self.reads_names and not ends.source_port == ends.destination_port == port:
                self.begin_packet(data, placed)
                record.port = port
                if ends.version == 4:
                    record.sort = self.dhcp.read(data, at + 8, end, record)
                else:
                    record.sort = read_dhcpv6(data, at + 8, end, record)
                self.pass_lease()
            return ends.version == 4  # a DHCPv6 client already has an address of its own
        if ends.protocol == VRRP or ends.source_port == ends.destination_port == HSRP_PORT:
            self.sight(
                data, placed, link.FAILOVER, ends.source, link.sender_of(data, placed.frame, packet)
            )
        elif ends.protocol == UDP and self.reads_names:
            sort: cython.int = self.names.read(data, placed, self.home)
            if sort:
                self.begin_packet(data, placed)
                self.pass_name(sort, record)
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def note_ends(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        """One packet may be forged, so an inside address counts once it converses or persists."""
        flow: FlowRef = placed.flow
        ends = cython.address(placed.packet.ends)
        earlier: u32 = flow.row.gap.count
        if earlier < 2 and ends.version == 4 and not self.home.holds(ends.source):
            sender: u64 = link.sender_of(data, placed.frame, placed.packet)
            is_news: cython.bint = (
                sender != self.last_forwarder or placed.now - self.last_forwarded > SECOND
            )
            if is_news and sender and cython.cast(u32, ends.source.low):
                self.last_forwarder, self.last_forwarded = sender, placed.now
                self.sight(data, placed, link.FORWARDING, ends.source, sender)
        sign: u32 = ESTABLISHED if ends.protocol == TCP else ANSWERED
        is_two_way: cython.bint = flow.facts & sign != 0
        if earlier == 0 or not (is_two_way or earlier == 2):
            return 0
        # A global IPv6 address need not lie in the home networks. No router has passed this on.
        is_neighbour: cython.bint = (
            ends.version == 6
            and is_two_way
            and not placed.is_backward
            and data[placed.frame.offset + placed.packet.ip_at + 7] in (64, 128, 255)  # hop limit
        )
        if is_neighbour or self.home.holds(ends.source):
            sender = link.sender_of(data, placed.frame, placed.packet)
            self.sight(data, placed, link.CONVERSATION, ends.source, sender)
        if is_two_way and self.home.holds(ends.destination):
            sender = flow.source.mac if placed.is_backward else flow.destination.mac
            self.sight(data, placed, link.CONVERSATION, ends.destination, sender)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def sight(
        self, data: Bytes, placed: PacketInFlowRef, sort: cython.int, address: Address, sender: u64
    ) -> cython.int:
        """Sightings repeat, so those that are left out are not counted as shed."""
        subject: Address = no_address() if sort == link.FORWARDING else address
        key: Key = make_key(subject, no_address(), sender << 8 | sort)
        if (
            self.forwarders.admit(cython.address(key), placed.now)
            if sort == link.FORWARDING
            else self.sightings.admit(cython.address(key), placed.now)
        ):
            self.begin(data, placed.frame, placed.packet, placed.now)
            record: LinkRecordRef = cython.address(self.record)
            record.sort = sort
            record.sender = record.mac = sender
            store_address(address, record.address)
            record.total = 1
            if sort != link.CONVERSATION or not self.repeats.is_repeat(record, False):
                self.place(1)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def pass_claim(self) -> cython.int:
        record: LinkRecordRef = cython.address(self.record)
        if record.sort == link.NO_MESSAGE:
            return 0
        record.sender = record.sender or record.mac
        address: Address = load_address(record.address)
        is_new: cython.bint = False
        if record.sort == link.ROUTER_ADVERTISEMENT:
            return self.pass_news(self.admit_server(), is_new)
        if record.sort == link.QUESTION:
            is_new = self.note_question(address, load_address(record.peer))
        elif record.sort == link.ANSWER and not self.was_asked(load_address(record.peer), address):
            record.sort = link.UNASKED_ANSWER if record.is_unicast else link.ANNOUNCEMENT
        total: u32 = self.admit(self.senders, record.sender)
        key: Key = make_key(address, no_address(), 0)
        if total:
            self.claimed.remember(cython.address(key), record.time)
        elif self.claimed.knows(cython.address(key)):
            # Amid a flood, a newcomer is still heard when it claims an address that is in use.
            total = self.claimed.admit(cython.address(key), record.time) != 0
        return self.pass_news(total, is_new)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def pass_news(self, total: u32, is_new_question: cython.bint) -> cython.int:
        record: LinkRecordRef = cython.address(self.record)
        record.total = total
        is_claim: cython.bint = (
            total != 0 and cython.cast(u32, load_address(record.address).low) != 0
        )
        if is_claim and self.repeats.is_repeat(record, is_new_question):
            return 0
        return self.place(total)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def pass_lease(self) -> cython.int:
        record: LinkRecordRef = cython.address(self.record)
        if record.sort == link.LEASE_REQUEST:
            return self.place(self.admit(self.clients, record.mac ^ record.client))
        if record.sort != link.NO_MESSAGE:
            total: u32 = self.admit_server()
            if total:
                self.repeats.keeps_to(record, 0)
            return self.place(total)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def admit_server(self) -> u32:
        key: Key = make_key(no_address(), no_address(), self.record.sender << 8 | self.record.sort)
        self.repeats.news += not self.servers.knows(cython.address(key))
        return self.servers.admit(cython.address(key), self.record.time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def pass_name(self, sort: cython.int, record: LinkRecordRef) -> cython.int:
        self.names.fill(record, sort)
        if sort == link.OWN_NAME or (sort == link.NAME_ANSWER and record.port == MDNS_PORT):
            record.sort = link.OWN_NAME
            self.place(self.admit(self.clients, record.sender))
        record.sort = sort
        key: Key = make_key(self.names.address, no_address(), self.names.name_hash)
        if sort == link.FORGED_ANSWER or (
            sort == link.NAME_ANSWER and self.sightings.admit(cython.address(key), record.time)
        ):
            self.place(self.admit(self.clients, record.sender))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def note_question(self, asker: Address, target: Address) -> cython.bint:
        """Whether it is new."""
        key: Key = make_key(asker, target, 0)
        slot: cython.int = self.questions.find(cython.address(key))
        is_new: cython.bint = (
            slot == NONE or self.record.time - self.asked_at[slot] > QUESTION_MEMORY
        )
        if slot == NONE:
            slot = self.questions.recycle(cython.address(key))
        self.asked_at[slot] = self.record.time
        return is_new

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def was_asked(self, asker: Address, target: Address) -> cython.bint:
        key: Key = make_key(asker, target, 0)
        slot: cython.int = self.questions.find(cython.address(key))
        return slot != NONE and self.record.time - self.asked_at[slot] <= ANSWER_TIME

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def admit(self, limiter: Limiter, mac: u64) -> u32:
        """Each sort of message has its own rate, so that questions do not crowd out answers."""
        key: Key = make_key(no_address(), no_address(), mac << 8 | self.record.sort)
        return limiter.admit(cython.address(key), self.record.time)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def place(self, total: u32) -> cython.int:
        if total:
            self.record.total = total
            memcpy(self.outbox.place(), cython.address(self.record), cython.sizeof(LinkRecord))
        else:
            self.shed += 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def begin(self, data: Bytes, frame: FrameRef, packet: PacketRef, now: i64) -> cython.int:
        record: LinkRecordRef = cython.address(self.record)
        memset(record, 0, cython.sizeof(LinkRecord))
        record.time, record.sender = now, link.sender_of(data, frame, packet)
        record.interface, record.vlans = packet.ends.interface, packet.ends.vlans
        record.vni = packet.ends.vni
        if packet.wrapped:
            record.wrapped_at = packet.arp_at or packet.transport_at
        if packet.ethernet_at >= 0:
            record.receiver = read_mac(data, frame.offset + packet.ethernet_at)
            record.is_ethernet = True
            record.is_unicast = not is_group_mac(record.receiver)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def begin_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        self.begin(data, placed.frame, placed.packet, placed.now)
        record: LinkRecordRef = cython.address(self.record)
        store_address(placed.packet.ends.source, record.address)
        store_address(placed.packet.ends.destination, record.peer)
        return 0
