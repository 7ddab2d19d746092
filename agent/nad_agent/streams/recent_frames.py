"""Keeps the headers of the latest frames, so that an incident has packets from before its alert.

Each batch shows the buffer as far as it is filled. A full one ends the batch, and a new one begins.
Each group of hosts has a budget, so a flood or a download does not push out the rest.
"""

import cython
import numpy as np
from cython.cimports.nad_agent._c import (
    SECOND,
    Bytes,
    FrameIndex,
    FrameRef,
    WritableBytes,
    i64,
    memcpy,
    u64,
)
from cython.cimports.nad_agent.decode import _wire as wire
from cython.cimports.nad_agent.decode._packet import LATER_FRAGMENT, PacketRef
from cython.cimports.nad_agent.flows._flow import (
    ALL_PACKETS,
    ARP_FRAMES,
    FlowRef,
    PacketInFlowRef,
)
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.streams._budgets import Budgets
from cython.cimports.nad_agent.tables._keys import Address
from cython.cimports.nad_agent.tables._rates import take_token

from nad_agent.capture.frames import FRAME, Frames
from nad_agent.flows.records import Records
from nad_agent.flows.streams import Batch, Stream

BUFFER_FRAMES = cython.declare(i64, 32_768)  # fewer would end batches too often on a busy link
BUFFER_BYTES = cython.declare(i64, 2_000_000)
LONGEST_FRAME = cython.declare(i64, 1024)
LONGEST_QUESTION = cython.declare(i64, 259)  # a DNS name with its type and class

# What a frame costs its group's budget, in time. A budget saves up to `SAVINGS` of it.
EARLY_PACKETS = cython.declare(i64, 48)  # of a flow
EARLY_COST = cython.declare(i64, SECOND // 100)
LATE_COST = cython.declare(i64, SECOND // 25)
SAVINGS = cython.declare(i64, 6 * SECOND)


_BYTES = "bytes of recent frames"


class RecentFrames:
    """The last two buffers, as the batches so far show them."""

    def __init__(self) -> None:
        self.turn = 0  # how many were full before the current one
        self._previous = self._current = Frames(b"", np.empty(0, FRAME))

    @property
    def count(self) -> int:
        return len(self._current.index)

    def follow(self, batch: Batch) -> None:
        if len(index := batch.of(RECENT_FRAMES)):
            if _is_full(self.count, len(self._current.data)):
                self._previous, self.turn = self._current, self.turn + 1
            self._current = Frames(batch.records[_BYTES].data, index)

    def since(self, turn: int, count: int) -> list[Frames]:
        """What is left of the frames that came after `turn` and `count` had these values."""
        return [
            frames._replace(index=frames.index[count if its_turn == turn else 0 :])
            for its_turn, frames in enumerate((self._previous, self._current), self.turn - 1)
            if its_turn >= turn
        ]


@cython.final
@cython.cclass
class FrameKeeper(Reader):
    """Behind each kept frame lie two bytes of length, then that much of a DNS question."""

    keeps_names = cython.declare(cython.bint, visibility="public")  # DHCP and DNS
    count: i64
    size: i64
    data: WritableBytes
    index: FrameIndex
    buffer: tuple  # type: ignore[type-arg]
    spent: Budgets

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream, 0)
        self.interests = ALL_PACKETS | ARP_FRAMES
        self._begin_buffer()

    def end_batch(self) -> dict[str, Records]:
        data, index = self.buffer
        filled = {self.stream_name: index[: self.count], _BYTES: data[: self.size]}
        if self.outbox.is_full():
            self._begin_buffer()
        return filled

    def _begin_buffer(self) -> None:
        self.buffer = np.empty(BUFFER_BYTES, np.uint8), np.empty(BUFFER_FRAMES, FRAME)
        self.data, self.index = self.buffer
        self.count = self.size = self.outbox.count = 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        flow: FlowRef = placed.flow
        packet: PacketRef = placed.packet
        group: i64 = 16 * _group(flow.ends.source) + _group(flow.ends.destination)
        cost: i64 = EARLY_COST
        if flow.row.forward.length.count + flow.row.backward.length.count > EARLY_PACKETS:
            group, cost = group + 256, LATE_COST
        if not take_token(cython.address(self.spent[group]), placed.now, cost, SAVINGS):
            return 0
        length: i64 = packet.transport_at + packet.header
        question: i64 = 0
        if packet.ends.protocol == wire.TCP or packet.part == LATER_FRAGMENT:
            pass
        elif packet.ends.protocol in (wire.ICMP, wire.ICMPV6):
            length += _icmp_headers(data, placed.frame, packet)
        elif packet.ends.protocol == wire.UDP and self.keeps_names:
            if 53 in (packet.ends.source_port, packet.ends.destination_port):
                length += min(packet.payload, 12)
                question = min(packet.payload - 12, LONGEST_QUESTION) if packet.payload > 12 else 0
            elif _is_dhcp(packet.ends.source_port) and _is_dhcp(packet.ends.destination_port):
                length += packet.payload
        return self.keep(data, placed.frame, length, question)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_arp(self, data: Bytes, frame: FrameRef, packet: PacketRef, now: i64) -> cython.int:
        end: i64 = packet.arp_at + 28
        if end > frame.captured:
            return 0
        sender: i64 = data[frame.offset + packet.arp_at + 13]  # its MAC address's last byte
        if take_token(cython.address(self.spent[512 + sender]), now, EARLY_COST, SAVINGS):
            self.keep(data, frame, end, 0)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1, check=False)
    def keep(self, data: Bytes, frame: FrameRef, length: i64, question: i64) -> cython.int:
        length = min(length, frame.captured, LONGEST_FRAME)
        question = min(question, frame.captured - length)
        kept: FrameRef = cython.address(self.index[self.count])
        kept[0] = frame[0]
        kept.offset, kept.captured = self.size, length
        self.append(data, frame.offset, length)
        self.data[self.size], self.data[self.size + 1] = question >> 8, question & 0xFF
        self.size += 2
        self.append(data, frame.offset + length, question)
        self.count += 1
        if _is_full(self.count, self.size):
            self.outbox.place()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1, check=False)
    def append(self, data: Bytes, at: i64, length: i64) -> cython.int:
        if length > 0:
            self.data[self.size + length - 1] = data[at + length - 1]  # checks both ends' bounds
            memcpy(cython.address(self.data[self.size]), cython.address(data[at]), length)
            self.size += length
        return 0


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_full(count: i64, size: i64) -> cython.bint:
    return count == BUFFER_FRAMES or size + LONGEST_FRAME + 2 + LONGEST_QUESTION > BUFFER_BYTES


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _group(address: Address) -> i64:
    return ((address.high ^ address.low) * cython.cast(u64, 0x9E3779B97F4A7C15)) >> 60


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_dhcp(port: cython.int) -> cython.bint:
    return port in (67, 68, 546, 547)


@cython.cfunc
@cython.nogil
def _icmp_headers(data: Bytes, frame: FrameRef, packet: PacketRef) -> i64:
    """Neighbour discovery whole; of an error, the quoted IP header and 8 bytes more (RFC 792)."""
    sort: cython.int = packet.ends.icmp_type
    if packet.ends.protocol == wire.ICMPV6:
        if 133 <= sort <= 136:  # a redirect would quote a packet's content
            return packet.payload
        return min(packet.payload, 48) if sort < 128 else 0
    quote: i64 = packet.transport_at + 8
    if sort in (3, 4, 5, 11, 12) and quote < frame.captured:
        return min(packet.payload, 4 * (data[frame.offset + quote] & 0x0F) + 8)
    return 0


# Whoever wants the stream supplies the reader.
RECENT_FRAMES = Stream("recent frames", FRAME, 1)
