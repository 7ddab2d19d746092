# cython: auto_pickle=False
"""The stream of clients' hellos in TLS and QUIC, on any port: the server's name, and JA4.

A hello may come in pieces, in any order. Anyone can send such pieces, and Initials that are slow to
decrypt, so each client has a share of that work, and all have a common one beyond it.
"""

from array import array
from typing import Any
from zlib import crc32

import cython
from cython.cimports.nad_agent._c import (
    NONE,
    SECOND,
    Bytes,
    Hashes,
    WritableBytes,
    i64,
    memcpy,
    memory_of,
    memset,
    span,
    u32,
    u64,
)
from cython.cimports.nad_agent.decode._dns import Name
from cython.cimports.nad_agent.decode._hello import MAX_HELLO, CryptoFrame, Initial, Offer
from cython.cimports.nad_agent.decode._packet import LATER_FRAGMENT, PacketRef
from cython.cimports.nad_agent.decode._wire import SYN, TCP, UDP
from cython.cimports.nad_agent.decode.ja4 import Fingerprints
from cython.cimports.nad_agent.decode.quic import next_crypto_frame, read_initial
from cython.cimports.nad_agent.decode.suffixes import PublicSuffixes
from cython.cimports.nad_agent.decode.tls import (
    hello_end,
    may_begin_hello,
    read_hello,
    unwrap_records,
)
from cython.cimports.nad_agent.flows._flow import DATA_PACKETS, SENT_SYN, PacketInFlowRef
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.streams._exchange import fill_envelope, sender
from cython.cimports.nad_agent.streams._hello import (
    Assembly,
    AssemblyArray,
    AssemblyRef,
    Hello,
    HelloRef,
    Progress,
    ProgressArray,
    ProgressRef,
    sample_hello,
)
from cython.cimports.nad_agent.tables._keys import Key, Octets, make_key, no_address
from cython.cimports.nad_agent.tables._rates import take_token
from cython.cimports.nad_agent.tables.limiter import Limiter
from cython.cimports.nad_agent.tables.slots import Queues

from nad_agent.decode.quic_keys import decrypt_initial
from nad_agent.decode.suffixes import name_hash, public_suffixes
from nad_agent.flows.outbox import record_type
from nad_agent.flows.streams import Stream
from nad_agent.tables.memory import zeroed_table

# STARTTLS and proxies put some talk before the hello, which may itself take many segments.
EARLY_SEGMENTS = cython.declare(u32, 64)
LEAST_DATAGRAM = cython.declare(u32, 1200)  # that holds a client's Initial (RFC 9000, 14.1)
HANDSHAKE_TIME = cython.declare(i64, 3 * SECOND)  # an Initial after this is a new connection's
MAX_ASSEMBLIES = cython.declare(cython.int, 256)
ASSEMBLY_TIME = cython.declare(i64, 10 * SECOND)  # a lost piece has been sent again by then
OWN_BURST, OWN_INTERVAL = 16, 2 * SECOND  # small, since a flood can forge thousands of clients
COMMON_COST = cython.declare(i64, SECOND // 500)
COMMON_SAVINGS = cython.declare(i64, 4 * SECOND)
COVER_NAMES = frozenset({b"cloudflare-ech.com", b"cover.defo.ie", b"public.tls-ech.dev"})
_COVER_HASHES = cython.declare(Hashes, array("Q", map(name_hash, COVER_NAMES)))

_FREE = cython.declare(cython.int, 0)  # queues of assemblies
_IN_USE = cython.declare(cython.int, 1)
_STRIDE = cython.declare(i64, 2 * MAX_HELLO)  # an assembly's bytes, then a 1 for each that has come


@cython.final
@cython.cclass
class HelloReader(Reader):
    shed: i64
    arrays: tuple  # type: ignore[type-arg]
    flows: ProgressArray
    assemblies: AssemblyArray
    queues: Queues
    pieces: WritableBytes
    first_ids: list  # type: ignore[type-arg]
    message: WritableBytes
    name: Name
    offer: Offer
    suffixes: PublicSuffixes
    fingerprints: Fingerprints
    clients: Limiter
    common_spent: i64

    def __init__(self, stream: Stream, max_flows: int) -> None:
        super().__init__(stream, max_flows)
        self.interests = DATA_PACKETS
        self.arrays = (
            zeroed_table(max_flows * cython.sizeof(Progress), is_sparse=True),
            zeroed_table(MAX_ASSEMBLIES * cython.sizeof(Assembly)),
        )
        self.flows = cython.cast(ProgressArray, memory_of(self.arrays[0]))
        self.assemblies = cython.cast(AssemblyArray, memory_of(self.arrays[1]))
        self.queues, self.first_ids = Queues(MAX_ASSEMBLIES), [b""] * MAX_ASSEMBLIES
        for number in range(MAX_ASSEMBLIES):
            self.queues.append(_FREE, number)
        self.pieces = zeroed_table(MAX_ASSEMBLIES * _STRIDE, is_sparse=True)
        self.message = zeroed_table(MAX_HELLO)
        self.suffixes, self.fingerprints = public_suffixes(), Fingerprints()
        self.clients = Limiter(OWN_BURST, OWN_INTERVAL)

    def add_counts(self, summary: Any) -> None:  # noqa: ANN401
        if self.shed:
            summary.shed["hello_packets"] = self.shed

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        packet: PacketRef = placed.packet
        start: i64 = packet.transport_at + packet.header
        at: i64 = placed.frame.offset + start
        end: i64 = placed.frame.offset + min(start + packet.payload, placed.frame.captured)
        if packet.part == LATER_FRAGMENT or at >= end:
            return 0
        if packet.ends.protocol == TCP:
            row = cython.address(placed.flow.row)
            sent: u32 = (
                row.backward.data_packets if placed.is_backward else row.forward.data_packets
            )
            return self.on_segment(data, at, end, placed) if sent <= EARLY_SEGMENTS else 0
        if packet.ends.protocol != UDP or packet.payload < LEAST_DATAGRAM or placed.is_backward:
            return 0
        initial = cython.declare(Initial)
        while read_initial(data, at, end, cython.address(initial)):
            if not self.on_initial(data, initial, placed):
                break
            at = initial.end
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_segment(self, data: Bytes, at: i64, end: i64, placed: PacketInFlowRef) -> cython.int:
        progress: ProgressRef = self.progress_of(placed)
        if progress.read_at != NONE:
            return 0
        sequence: u32 = placed.packet.sequence + (placed.packet.flags & SYN != 0)  # Fast Open
        is_cut: cython.bint = end - at < placed.packet.payload
        if progress.assembly == NONE:
            client = sender(placed)
            progress.origin = sequence
            if may_begin_hello(data, at, end):
                if self.read_records(data, at, end, placed, is_cut):
                    return 0
            elif (  # it may have overtaken the first segment
                client.sent & SENT_SYN
                and client.hole_start == cython.cast(u32, client.initial_sequence + 1)
                and client.hole_end == sequence != client.hole_start
                and not placed.is_backward
            ):
                progress.origin = client.hole_start
            else:
                return 0
            if not self.begin_assembly(placed, progress):
                return 0
        if self.assemblies[progress.assembly].is_backward == placed.is_backward:
            offset: u32 = sequence - progress.origin
            start: i64 = progress.assembly * _STRIDE
            ready: i64 = self.add_piece(progress.assembly, offset, data, at, end)
            if ready and self.read_records(self.pieces, start, start + ready, placed, is_cut):
                self.end_assembly(progress.assembly)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def read_records(
        self, data: Bytes, at: i64, end: i64, placed: PacketInFlowRef, is_cut: cython.bint
    ) -> cython.bint:
        """Whether there is no more to wait for."""
        size: i64 = unwrap_records(data, at, end, self.message)
        if size == NONE:
            return True
        if hello_end(self.message, 0, size) > size and not is_cut and end - at < MAX_HELLO:
            return False
        self.report(self.message, 0, size, placed)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_initial(self, data: Bytes, initial: Initial, placed: PacketInFlowRef) -> cython.bint:
        """Whether more of the hello is wanted."""
        progress: ProgressRef = self.progress_of(placed)
        if progress.read_at != NONE and placed.now - progress.read_at < HANDSHAKE_TIME:
            return False
        return self.may_work(placed) and self.decrypt(data, initial, placed)

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1, check=False)
    def decrypt(self, data: Bytes, initial: Initial, placed: PacketInFlowRef) -> cython.bint:
        progress: ProgressRef = self.progress_of(placed)
        size: i64 = initial.end - initial.start
        packet: bytes = cython.cast(cython.p_char, span(data, initial.start, size))[:size]
        own_id = packet[6 : 6 + initial.id_length]
        frames = None
        if progress.assembly != NONE:  # the keys stay, though the server has chosen another id
            first_id = self.first_ids[progress.assembly]
            frames = decrypt_initial(packet, initial.number_at - initial.start, first_id)
        if frames is None:  # the first packet, or the first after a Retry
            if progress.read_at != NONE and progress.origin == crc32(own_id):
                return False
            frames = decrypt_initial(packet, initial.number_at - initial.start, own_id)
            if frames is None:
                return False
            self.end_assembly(progress.assembly)
            if not self.begin_assembly(placed, progress):
                return False
            self.first_ids[progress.assembly], progress.origin = own_id, crc32(own_id)
        return not self.read_frames(frames, progress.assembly, placed)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def read_frames(
        self, frames: Bytes, number: cython.int, placed: PacketInFlowRef
    ) -> cython.bint:
        frame = cython.declare(CryptoFrame)
        frame.end = 0
        while next_crypto_frame(frames, cython.address(frame)):
            self.add_piece(number, frame.offset, frames, frame.at, frame.end)
        start: i64 = number * _STRIDE
        end: i64 = start + self.assemblies[number].ready
        if hello_end(self.pieces, start, end) > end and end - start < MAX_HELLO:
            return False
        self.report(self.pieces, start, end, placed)
        self.end_assembly(number)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def report(self, data: Bytes, at: i64, end: i64, placed: PacketInFlowRef) -> cython.int:
        name, offer = cython.address(self.name), cython.address(self.offer)
        is_quic: cython.bint = placed.packet.ends.protocol == UDP
        ja4: Octets = cython.NULL
        if read_hello(data, at, end, name, offer):
            ja4 = self.fingerprints.find(offer, is_quic)
            if not ja4 and (is_quic or self.may_work(placed)):
                ja4 = self.fingerprints.add(offer, is_quic)
        if not (ja4 or name.length):
            return 0
        self.flows[placed.slot].read_at = placed.now
        hello: HelloRef = cython.cast(HelloRef, self.outbox.place())
        memset(hello, 0, cython.sizeof(Hello))
        fill_envelope(cython.address(hello.envelope), placed, False)
        self.suffixes.split(name, cython.address(hello.domains))
        memcpy(hello.name, name.text, name.length)
        hello.length, hello.is_quic = name.length, is_quic
        cover: cython.Py_ssize_t
        for cover in range(len(_COVER_HASHES)):
            hello.is_cover |= hello.domains.name_hash == _COVER_HASHES[cover]
        if ja4:
            memcpy(hello.ja4, ja4, cython.sizeof(hello.ja4))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def may_work(self, placed: PacketInFlowRef) -> cython.bint:
        ends = cython.address(placed.packet.ends)
        network: u64 = cython.cast(u64, ends.vni) << 32 | ends.vlans
        client: Key = make_key(ends.source, no_address(), network)
        may: cython.bint = self.clients.admit(cython.address(client), placed.now) > 0 or take_token(
            cython.address(self.common_spent), placed.now, COMMON_COST, COMMON_SAVINGS
        )
        self.shed += not may
        return may

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def progress_of(self, placed: PacketInFlowRef) -> ProgressRef:
        progress: ProgressRef = cython.address(self.flows[placed.slot])
        if progress.began != placed.flow.began + 1:
            progress.began = placed.flow.began + 1
            progress.read_at = progress.assembly = NONE
        return progress

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def begin_assembly(self, placed: PacketInFlowRef, progress: ProgressRef) -> cython.bint:
        oldest: cython.int = self.queues.heads[_IN_USE]
        if oldest != NONE and (
            placed.now - self.assemblies[oldest].since > ASSEMBLY_TIME
            or (not self.queues.sizes[_FREE] and self.may_work(placed))
        ):
            self.end_assembly(oldest)
        number: cython.int = self.queues.tails[_FREE]  # the latest, whose memory is resident
        if number == NONE:
            return False
        self.queues.append(_IN_USE, number)
        assembly: AssemblyRef = cython.address(self.assemblies[number])
        assembly.since, assembly.flow, assembly.ready = placed.now, placed.slot, 0
        assembly.is_backward, progress.assembly = placed.is_backward, number
        memset(cython.address(self.pieces[number * _STRIDE + MAX_HELLO]), 0, MAX_HELLO)
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def end_assembly(self, number: cython.int) -> cython.void:
        if number != NONE:
            self.queues.append(_FREE, number)
            if self.flows[self.assemblies[number].flow].assembly == number:
                self.flows[self.assemblies[number].flow].assembly = NONE

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def add_piece(self, number: cython.int, offset: i64, data: Bytes, at: i64, end: i64) -> i64:
        """Returns how many bytes are ready. Those stay as they are, as they would at the server."""
        assembly: AssemblyRef = cython.address(self.assemblies[number])
        stop: i64 = min(offset + end - at, MAX_HELLO)
        first: i64 = max(offset, assembly.ready)
        if first < stop:
            kept: Octets = cython.address(self.pieces[number * _STRIDE])
            memcpy(kept + first, span(data, at + first - offset, stop - first), stop - first)
            memset(kept + MAX_HELLO + first, 1, stop - first)
            ready: i64 = stop if first == assembly.ready else assembly.ready
            while ready < MAX_HELLO and self.pieces[number * _STRIDE + MAX_HELLO + ready]:
                ready += 1
            assembly.ready = ready
        return assembly.ready


HELLO = record_type(sample_hello(), cython.sizeof(Hello))
HELLOS = Stream("hellos", HELLO, 1024, HelloReader, has_names=True)
