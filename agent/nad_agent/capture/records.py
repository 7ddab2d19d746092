"""Finds the frames in pcap and pcapng bytes."""

import cython
from cython.cimports.nad_agent._c import (
    SECOND,
    Bytes,
    FrameIndex,
    FrameRef,
    be16,
    be32,
    i64,
    le16,
    le32,
    u32,
    u64,
)
from cython.cimports.nad_agent.capture._records import PcapRecord, read_pcap_record

MAX_FRAME_BYTES = cython.declare(i64, 1 << 20)
MAX_BLOCK_BYTES = cython.declare(i64, 16 << 20)
MAX_INTERFACES = 4096
LAST_SECOND = cython.declare(i64, 250_000_000_000)  # later dates have no four-digit year

_SECTION = cython.declare(u32, 0x0A0D0D0A)
_INTERFACE = cython.declare(u32, 1)
_OLD_PACKET = cython.declare(u32, 2)
_SIMPLE_PACKET = cython.declare(u32, 3)
_PACKET = cython.declare(u32, 6)
_OPTION_NAME, _OPTION_RESOLUTION, _OPTION_OFFSET = 2, 9, 14

# Magic number to (fractions per microsecond, record header bytes). The last is Kuznetzov's variant.
_PCAP_MAGICS = {0xA1B2C3D4: (1, 16), 0xA1B23C4D: (1000, 16), 0xA1B2CD34: (1, 24)}


class DamagedError(Exception):
    """The next record cannot be right. The frames before it are."""


@cython.cclass
class Walker:
    """Walks one capture. Each call indexes the whole records at the front of what is unread."""

    position = cython.declare(i64, visibility="public")  # in the data, of the first unread byte
    count = cython.declare(i64, visibility="readonly")  # frames indexed by the latest walk
    interfaces = cython.declare(tuple, visibility="readonly")
    section = cython.declare(i64, visibility="readonly")
    big_endian: cython.bint

    def __init__(self) -> None:
        self.interfaces = ()

    def walk(self, data: Bytes, index: FrameIndex) -> None:
        raise NotImplementedError

    def check_tail(self, tail: Bytes) -> None:
        """Raises `DamagedError` if these last bytes of a file are not the start of a record."""

    @cython.cfunc
    @cython.final
    @cython.inline
    @cython.exceptval(-1, check=False)
    def word(self, data: Bytes, at: i64) -> i64:
        return be32(data, at) if self.big_endian else le32(data, at)

    @cython.cfunc
    @cython.final
    def half(self, data: Bytes, at: i64) -> u32:
        return be16(data, at) if self.big_endian else le16(data, at)


def walker_for(magic: bytes) -> Walker | None:
    """The walker for a capture that starts with these four bytes."""
    if int.from_bytes(magic) == _SECTION:
        return PcapngWalker()
    for big_endian in (True, False):
        if layout := _PCAP_MAGICS.get(int.from_bytes(magic, "big" if big_endian else "little")):
            return PcapWalker(big_endian, *layout)
    return None


@cython.final
@cython.cclass
class PcapWalker(Walker):
    fractions: u32
    header_bytes: i64
    link: i64

    def __init__(self, big_endian: bool, fractions: int, header_bytes: int) -> None:
        super().__init__()
        self.big_endian = big_endian
        self.fractions = fractions
        self.header_bytes = header_bytes
        self.link = -1

    def walk(self, data: Bytes, index: FrameIndex) -> None:
        end: i64 = len(data)
        self.count = 0
        if self.link < 0:
            if end - self.position < 24:
                return
            self.link = self.word(data, self.position + 20) & 0xFFFF  # the rest describes the FCS
            self.position += 24
        # In locals, as each store to a frame might otherwise change the walker's fields.
        at: i64 = self.position
        count: i64 = 0
        header = cython.declare(PcapRecord)
        try:
            while count < len(index) and at + self.header_bytes <= end:
                read_pcap_record(data, at, self.big_endian, cython.address(header))
                if header.captured > MAX_FRAME_BYTES:
                    raise DamagedError(_too_long(header.captured, MAX_FRAME_BYTES))
                if header.wire == 0 and header.captured == 0 and header.seconds == 0:
                    raise DamagedError("a record is all zeros")
                if at + self.header_bytes + header.captured > end:
                    return
                if self.fractions > 1:  # a division is slow
                    header.fraction //= self.fractions
                frame: FrameRef = cython.address(index[count])
                frame.time = cython.cast(i64, header.seconds) * SECOND + header.fraction
                frame.offset, frame.captured = at + self.header_bytes, header.captured
                frame.wire = max(header.wire, header.captured)
                frame.link, frame.interface = self.link, 0
                at += self.header_bytes + header.captured
                count += 1
        finally:
            self.position, self.count = at, count

    def check_tail(self, tail: Bytes) -> None:
        # A damaged length may point past the end of the file, and must not pass for a cut.
        if len(tail) >= 16 and (
            self.word(tail, 8) > self.word(tail, 12)
            or self.word(tail, 4) // self.fractions > SECOND
        ):
            raise DamagedError("a record's length or time is impossible")


@cython.final
@cython.cclass
class _Interface:
    link: u32
    snap_length: i64
    ticks_per_second: u64
    offset_seconds: i64

    @cython.cfunc
    def microseconds(self, ticks: u64) -> i64:
        seconds: i64 = min(ticks // self.ticks_per_second, cython.cast(u64, LAST_SECOND))
        rest: u64 = ticks % self.ticks_per_second
        if self.ticks_per_second >> 40:  # the exact product would overflow
            rest //= self.ticks_per_second // SECOND
        else:
            rest = rest * SECOND // self.ticks_per_second
        return min(max(seconds + self.offset_seconds, 0), LAST_SECOND) * SECOND + rest


@cython.final
@cython.cclass
class PcapngWalker(Walker):
    described: list[_Interface]
    latest_time: i64

    def __init__(self) -> None:
        super().__init__()
        self.described = []

    def walk(self, data: Bytes, index: FrameIndex) -> None:
        end: i64 = len(data)
        self.count = 0
        while self.count < len(index) and self.position + 12 <= end:
            at: i64 = self.position
            kind: u32 = self.word(data, at)
            if kind in (_SECTION, _INTERFACE) and self.count:
                return  # a batch has one list of interfaces
            if kind == _SECTION:
                self.big_endian = be32(data, at + 8) == 0x1A2B3C4D
                if self.word(data, at + 8) != 0x1A2B3C4D:
                    raise DamagedError("a section header has no byte-order mark")
            size: i64 = self.word(data, at + 4)
            if size > MAX_BLOCK_BYTES:
                raise DamagedError(_too_long(size, MAX_BLOCK_BYTES))
            if size < 12 or size % 4:
                raise DamagedError(f"a block has the impossible length {size}")
            if at + size > end:
                return
            if self.word(data, at + size - 4) != size:
                raise DamagedError("a block's two length fields differ")
            if kind in (_PACKET, _OLD_PACKET, _SIMPLE_PACKET):
                self.read_packet(data, kind, size, cython.address(index[self.count]))
                self.count += 1
            elif kind == _INTERFACE:
                self.read_interface(data, at + 8, at + size - 4)
            elif kind == _SECTION:
                self.described, self.interfaces = [], ()
                self.section += 1
            self.position = at + size

    @cython.cfunc
    def read_packet(self, data: Bytes, kind: u32, size: i64, frame: FrameRef) -> cython.void:
        at: i64 = self.position
        header: i64 = 12 if kind == _SIMPLE_PACKET else 28
        room: i64 = size - header - 4
        if room < 0:
            raise DamagedError("a packet block is shorter than its header")
        number: i64 = 0
        if kind != _SIMPLE_PACKET:
            number = self.word(data, at + 8) if kind == _PACKET else self.half(data, at + 8)
        if number >= len(self.described):
            raise DamagedError(f"a packet names interface {number}, which is not described")
        interface: _Interface = self.described[number]
        wire: i64 = self.word(data, at + header - 4)
        captured: i64
        if kind == _SIMPLE_PACKET:  # it has no time, so it takes that of the packet before
            captured = min(wire, room, interface.snap_length or room)
        else:
            captured = self.word(data, at + 20)
            ticks: u64 = self.word(data, at + 12)
            self.latest_time = interface.microseconds(ticks << 32 | self.word(data, at + 16))
        if captured > room:
            raise DamagedError("a packet is longer than its block")
        frame.time = self.latest_time
        frame.offset = at + header
        frame.captured = captured
        frame.wire = max(wire, captured)
        frame.link = interface.link
        frame.interface = number

    @cython.cfunc
    def read_interface(self, data: Bytes, at: i64, end: i64) -> cython.void:
        if end - at < 8:
            raise DamagedError("an interface block is shorter than its header")
        if len(self.described) >= MAX_INTERFACES:
            raise DamagedError(f"a section has more than {MAX_INTERFACES:,} interfaces")
        interface: _Interface = _Interface()
        interface.link = self.half(data, at)
        interface.snap_length = self.word(data, at + 4)
        options: dict[int, bytes] = {}
        at += 8
        while at + 4 <= end and self.half(data, at):
            length: i64 = self.half(data, at + 2)
            options[self.half(data, at)] = bytes(data[at + 4 : min(at + 4 + length, end)])
            at += 4 + (length + 3) // 4 * 4

        resolution = int.from_bytes(options.get(_OPTION_RESOLUTION, b"\x06")[:1])
        ticks_per_second = 1 << (resolution & 0x7F) if resolution & 0x80 else pow(10, resolution)
        offset = int.from_bytes(
            options.get(_OPTION_OFFSET, b""), "big" if self.big_endian else "little", signed=True
        )
        if ticks_per_second >> 63 or abs(offset) > LAST_SECOND:
            raise DamagedError("an interface has an impossible time unit or offset")
        interface.ticks_per_second, interface.offset_seconds = ticks_per_second, offset
        self.described.append(interface)
        name = options.get(_OPTION_NAME, b"")[:64].rstrip(b"\0").decode(errors="replace")
        self.interfaces = (*self.interfaces, name)


def _too_long(size: int, limit: int) -> str:
    return f"a record claims {size:,} bytes, and the limit is {limit:,}"
