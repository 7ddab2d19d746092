# cython: auto_pickle=False
"""Matches answers about names with their questions, in DNS, mDNS, LLMNR and NBT-NS."""

import cython
from cython.cimports.nad_agent._c import NONE, SECOND, Bytes, be32, i64, memcpy, memory_of, u64
from cython.cimports.nad_agent.decode import _link as link
from cython.cimports.nad_agent.decode import dns
from cython.cimports.nad_agent.decode._dns import (
    DNS_PORT,
    MDNS_PORT,
    Message,
    Name,
    Resource,
    lower_case,
    spells,
)
from cython.cimports.nad_agent.decode._link import LinkRecordRef
from cython.cimports.nad_agent.flows._flow import PacketInFlowRef
from cython.cimports.nad_agent.streams._name_answers import Question, QuestionArray, QuestionRef
from cython.cimports.nad_agent.tables import _keys as keys
from cython.cimports.nad_agent.tables._keys import Address, Key, make_key, no_address, same_address
from cython.cimports.nad_agent.tables.address_ranges import AddressRanges
from cython.cimports.nad_agent.tables.slots import Index

from nad_agent.tables.memory import zeroed_table

NBT_PORT = cython.declare(cython.int, 137)
LLMNR_PORT = cython.declare(cython.int, 5355)
ANSWER_TIME = cython.declare(i64, 5 * SECOND)  # for which a resolver waits
MAX_QUESTIONS = cython.declare(cython.int, 16)  # read from one mDNS message
MAX_ASKED, MAX_OWNED = 4096, 4096


class NameAnswers:
    message: Message
    name: Name
    address: Address

    def __init__(self) -> None:
        self.asked = Index(MAX_ASKED)
        self.owned = Index(MAX_OWNED)  # mDNS names that a host has probed for or announced
        self.array = zeroed_table(MAX_ASKED * cython.sizeof(Question))
        self.questions = cython.cast(QuestionArray, memory_of(self.array))

    def read(self, data: Bytes, placed: PacketInFlowRef, home: AddressRanges) -> cython.int:
        """The sort of link message that a UDP packet gives, if any; `fill` has the rest."""
        packet, message = placed.packet, cython.address(self.message)
        port: cython.int = packet.ends.source_port
        if packet.ends.destination_port in (DNS_PORT, MDNS_PORT) and port != DNS_PORT:
            port = packet.ends.destination_port
        if port not in (DNS_PORT, MDNS_PORT, LLMNR_PORT, NBT_PORT):
            return link.NO_MESSAGE
        if not dns.first_message(data, placed.frame, packet, message):
            return link.NO_MESSAGE
        self.port, self.sender = port, link.sender_of(data, placed.frame, packet)
        if port == DNS_PORT:
            return self.read_dns(data, placed, home)
        if port == MDNS_PORT:
            return self.read_mdns(data, placed)
        if not (message.flags & 0x8000 and self.read_answer(data) and self.address.low):
            return link.NO_MESSAGE
        self.keep_first_label()
        return link.NAME_ANSWER

    def read_dns(self, data: Bytes, placed: PacketInFlowRef, home: AddressRanges) -> cython.int:
        ends = cython.address(placed.packet.ends)
        rest: u64 = cython.cast(u64, ends.vlans ^ ends.vni << 8 ^ ends.interface << 24) << 32
        rest |= cython.cast(u64, ends.source_port ^ ends.destination_port) << 16
        rest |= self.message.identifier
        question: QuestionRef
        if not self.message.flags & 0x8000:
            question = self.recent(make_key(ends.source, ends.destination, rest), placed.now, True)
            if placed.packet.ethernet_at >= 0:
                at: i64 = placed.frame.offset + placed.packet.ethernet_at
                question.receiver = link.read_mac(data, at)
            return link.NO_MESSAGE
        question = self.recent(make_key(ends.destination, ends.source, rest), placed.now, False)
        if not question or not self.read_answer(data):
            return link.NO_MESSAGE
        question.answers += 1
        if question.answers == 1:
            question.answerer, question.address = self.sender, self.address
        if question.answers <= question.copies or same_address(question.address, self.address):
            return link.NO_MESSAGE
        is_private: cython.bint = _is_private(self.address, home)
        is_turned: cython.bint = is_private != _is_private(question.address, home)
        is_turned &= self.address.low != 0 and question.address.low != 0
        if question.answerer == self.sender and not is_turned:
            return link.NO_MESSAGE
        # The forged one gives the private address, or else comes from where no question went.
        self.forger, self.other = self.sender, question.answerer
        if not is_private if is_turned else self.sender == question.receiver:
            self.forger, self.other, self.address = self.other, self.forger, question.address
        if self.forger == self.other or not (is_turned or self.other == question.receiver):
            self.forger = 0
        return link.FORGED_ANSWER

    def read_mdns(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        """Reflectors and sleep proxies give others' names, but not with their own address."""
        message, name = cython.address(self.message), cython.address(self.name)
        found = cython.declare(Resource)
        resource = cython.address(found)
        is_query: cython.bint = not message.flags & 0x8000
        key: Key
        for _ in range(min(message.questions, MAX_QUESTIONS)):
            if dns.read_question(data, message, name) == NONE:
                return link.NO_MESSAGE
            if is_query and self.is_local_host():
                self.recent(make_key(no_address(), no_address(), self.name_hash), placed.now, True)
                key = make_key(no_address(), no_address(), self.name_hash ^ self.sender)
                is_probe: cython.bint = be32(data, message.start + 8) >> 16 != 0  # RFC 6762, 8.2
                if is_probe and self.owned.find(cython.address(key)) == NONE:
                    self.owned.recycle(cython.address(key))
        # The records in a query are what its sender knows of others (7.1).
        if is_query or message.questions > MAX_QUESTIONS:
            return link.NO_MESSAGE
        self.address = placed.packet.ends.source
        for _ in range(message.answers + message.others):
            if not dns.read_resource(data, message, resource):
                break
            # A lifetime of zero takes the record back (10.1).
            if not (found.ttl and dns.holds_address(message, resource)):
                continue
            given = cython.declare(Address)
            dns.read_address(data, resource, cython.address(given))
            if (
                same_address(given, self.address)
                and dns.read_name(data, message, found.name_at, name) != NONE
                and self.is_local_host()
            ):
                key = make_key(no_address(), no_address(), self.name_hash ^ self.sender)
                if self.owned.find(cython.address(key)) != NONE:
                    return link.OWN_NAME
                asked: Key = make_key(no_address(), no_address(), self.name_hash)
                if self.recent(asked, placed.now, False):
                    return link.NAME_ANSWER
                self.owned.recycle(cython.address(key))
                return link.OWN_NAME
        return link.NO_MESSAGE

    def read_answer(self, data: Bytes) -> cython.bint:
        """The name, and its first address or zero."""
        message, name = cython.address(self.message), cython.address(self.name)
        found = cython.declare(Resource)
        resource = cython.address(found)
        self.address = no_address()
        if message.questions and dns.read_question(data, message, name) == NONE:
            return False
        for _ in range(message.answers):
            if not dns.read_resource(data, message, resource):
                return False
            if self.port == NBT_PORT and found.type == 0x20 and found.size >= 6:
                # Flags come first; a group's name has many owners (RFC 1002, 4.2.13).
                if found.data_at + 6 > message.end or data[found.data_at] & 0x80:
                    return False
                found.type, found.size, found.data_at = 1, 4, found.data_at + 2
            if dns.holds_address(message, resource):
                dns.read_address(data, resource, cython.address(self.address))
                break
        if message.questions or not message.answers:
            return message.questions == 1
        return dns.read_name(data, message, found.name_at, name) != NONE

    def is_local_host(self) -> cython.bint:
        """If so, only the host's label is kept."""
        name = cython.address(self.name)
        if name.labels != 2 or name.length - name.starts[1] != 5:
            return False
        self.keep_first_label()
        return spells(name.text, name.starts[1], b"local")

    def keep_first_label(self) -> cython.void:
        name = cython.address(self.name)
        place: cython.int
        if name.labels > 1:
            name.length = name.starts[1] - 1
        if self.port == NBT_PORT and name.length == 32:  # two letters a byte (RFC 1001, 14.1)
            name.length = 15  # the last byte is the service's
            for place in range(name.length):
                name.text[place] = (name.text[2 * place] - 65) << 4 | name.text[2 * place + 1] - 65
        self.name_hash = name.length
        for place in range(name.length):
            self.name_hash = keys.hash_byte(self.name_hash, lower_case(name.text[place]))

    def recent(self, key: Key, now: i64, is_asked: cython.bint) -> QuestionRef:
        """The question that still awaits answers, if there is one or this packet asks it."""
        slot: cython.int = self.asked.find(cython.address(key))
        if slot == NONE or now - self.questions[slot].time > ANSWER_TIME:
            if not is_asked:
                return cython.cast(QuestionRef, cython.NULL)
            if slot == NONE:
                slot = self.asked.recycle(cython.address(key))
            self.questions[slot].copies = self.questions[slot].answers = 0
            self.questions[slot].receiver = 0
        if is_asked:
            self.questions[slot].time = now
            self.questions[slot].copies += 1
        return cython.address(self.questions[slot])

    def fill(self, record: LinkRecordRef, sort: cython.int) -> cython.void:
        record.port = self.port
        keys.store_address(self.address, record.address)
        cut: cython.int = max(0, self.name.length - 63)  # the domain says most
        memcpy(record.name, cython.address(self.name.text[cut]), self.name.length - cut)
        if sort == link.FORGED_ANSWER:
            record.sender, record.mac = self.forger, self.other


@cython.cfunc
@cython.nogil
def _is_private(address: Address, home: AddressRanges) -> cython.bint:
    is_nowhere: cython.bint = keys.is_ipv4(address) and address.low >> 24 & 0xFF in (0, 127)
    return is_nowhere or home.holds(address)
