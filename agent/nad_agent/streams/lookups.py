# cython: auto_pickle=False
"""The streams read from DNS: every question and response, and every address that is given."""

import cython
import numpy as np
from cython.cimports.nad_agent._c import NONE, Bytes, i64, memcpy, u64
from cython.cimports.nad_agent.decode._dns import (
    DNS_PORT,
    TYPE_CNAME,
    Domains,
    Message,
    Name,
    Resource,
)
from cython.cimports.nad_agent.decode._packet import EndpointsRef
from cython.cimports.nad_agent.decode.dns import (
    first_message,
    next_address,
    next_message,
    read_question,
    read_resource,
)
from cython.cimports.nad_agent.decode.suffixes import PublicSuffixes
from cython.cimports.nad_agent.flows._flow import DNS_PACKETS, PacketInFlowRef
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.streams._exchange import fill_envelope, receiver
from cython.cimports.nad_agent.streams._lookups import (
    Lookup,
    LookupRef,
    Resolution,
    ResolutionRef,
    sample_lookup,
    sample_resolution,
)
from cython.cimports.nad_agent.tables._keys import Address, hash_byte, mixed, no_address

from nad_agent.decode.suffixes import public_suffixes
from nad_agent.flows.outbox import SPARE_RECORDS, record_type
from nad_agent.flows.streams import Stream

_RESPONSE = cython.declare(cython.int, 0x8000)
_RECURSION_DESIRED = cython.declare(cython.int, 0x0100)
_MAX_RECORDS = cython.declare(cython.int, SPARE_RECORDS)  # from one packet
_PLAIN = frozenset(b"abcdefghijklmnopqrstuvwxyz0123456789-_.:")  # a hello may name a port too


def name_text(record: np.void, start: int = 0) -> str:
    """A record's name from that place on."""
    return zone_text(record["name"][start : record["length"]].tobytes())


def zone_text(name: bytes) -> str:
    """Odd bytes are written as in a zone file: \\032."""
    return "".join([chr(byte) if byte in _PLAIN else f"\\{byte:03}" for byte in name])


@cython.cclass
class QuestionReader(Reader):
    """Calls `on_message` for each message on port 53, once its question is read."""

    suffixes: PublicSuffixes
    message: Message
    name: Name
    question_type: cython.int
    room: cython.int
    skips_questions: cython.bint

    def __init__(self, stream: Stream, max_flows: int) -> None:
        super().__init__(stream, max_flows)
        self.interests = DNS_PACKETS
        self.suffixes = public_suffixes()
        self.skips_questions = stream is RESOLUTIONS

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        ends: EndpointsRef = cython.address(placed.packet.ends)
        if self.skips_questions and ends.source_port != DNS_PORT:
            return 0
        self.room = _MAX_RECORDS
        message = cython.address(self.message)
        is_found: cython.bint = first_message(data, placed.frame, placed.packet, message)
        while is_found and self.room and message.questions == 1:
            port = ends.source_port if message.flags & _RESPONSE else ends.destination_port
            self.question_type = read_question(data, message, cython.address(self.name))
            if port != DNS_PORT or self.question_type == NONE:
                break
            self.on_message(data, placed)
            is_found = next_message(data, placed.frame, placed.packet, message)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_message(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        return 0


@cython.final
@cython.cclass
class LookupReader(QuestionReader):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_message(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        lookup: LookupRef = cython.cast(LookupRef, self.outbox.place())
        self.room -= 1
        self.suffixes.split(cython.address(self.name), cython.address(lookup.domains))
        memcpy(lookup.name, self.name.text, self.name.length)
        lookup.length, lookup.labels = self.name.length, self.name.labels
        is_response: cython.bint = self.message.flags & _RESPONSE != 0
        fill_envelope(cython.address(lookup.envelope), placed, is_response)
        if self.room < _MAX_RECORDS - 1:  # its packet is counted with the first message
            lookup.envelope.payload = lookup.envelope.frame_bytes = lookup.envelope.opens_flow = 0
        lookup.identifier, lookup.type = self.message.identifier, self.question_type
        lookup.response_code = self.message.flags & 0xF
        lookup.wants_recursion = self.message.flags & _RECURSION_DESIRED != 0
        lookup.answers = self.message.answers if is_response else 0
        return self.measure_answers(data, lookup)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def measure_answers(self, data: Bytes, lookup: LookupRef) -> cython.int:
        """Of text and other data, only the size and a hash are taken."""
        message = cython.address(self.message)
        resource = cython.declare(Resource)
        has_address: cython.bint = False
        lookup.address = no_address()
        lookup.answer_hash = lookup.answer_bytes = lookup.alias_bytes = 0
        lookup.ttl = lookup.is_cut = 0
        at: i64
        for _ in range(lookup.answers):
            if not read_resource(data, message, cython.address(resource)):
                lookup.is_cut = True
                break
            lookup.is_cut, lookup.ttl = message.at > message.end, resource.ttl
            if resource.type != lookup.type:
                lookup.alias_bytes += resource.size if resource.type == TYPE_CNAME else 0
                continue
            lookup.answer_bytes += resource.size
            state: u64 = resource.size
            for at in range(resource.data_at, min(message.at, message.end)):
                state = hash_byte(state, data[at])
            lookup.answer_hash += mixed(state)
            has_address = has_address or next_address(
                data, message, cython.address(resource), cython.address(lookup.address)
            )
        return 0


@cython.final
@cython.cclass
class ResolutionReader(QuestionReader):
    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_message(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        """The answer section holds one chain of aliases, so its addresses are the question's."""
        message = cython.address(self.message)
        if not (message.flags & _RESPONSE and message.answers):
            return 0
        resource = cython.declare(Resource)
        domains = cython.declare(Domains)
        address = cython.declare(Address)
        self.suffixes.split(cython.address(self.name), cython.address(domains))
        for _ in range(message.answers):
            if not (self.room and read_resource(data, message, cython.address(resource))):
                break
            while self.room and next_address(
                data, message, cython.address(resource), cython.address(address)
            ):
                record: ResolutionRef = cython.cast(ResolutionRef, self.outbox.place())
                self.room -= 1
                record.time, record.domains, record.ttl = placed.now, domains, resource.ttl
                record.client = placed.packet.ends.destination
                record.client_mac = receiver(placed).mac
                record.address = address
                record.was_asked, record.length = placed.is_backward, self.name.length
                memcpy(record.name, self.name.text, self.name.length)
        return 0


LOOKUP = record_type(sample_lookup(), cython.sizeof(Lookup))
RESOLUTION = record_type(sample_resolution(), cython.sizeof(Resolution))
LOOKUPS = Stream("lookups", LOOKUP, 4096, LookupReader, has_names=True)
RESOLUTIONS = Stream("resolutions", RESOLUTION, 4096, ResolutionReader, has_names=True)
