"""Streams capture files as batches of frames."""

import io
import logging
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress

import numpy as np

from nad_agent.capture.compression import decompressed
from nad_agent.capture.folders import capture_paths
from nad_agent.capture.frames import FRAME, Frames
from nad_agent.capture.records import DamagedError, Walker, walker_for
from nad_agent.capture.source import STANDARD_INPUT, Source
from nad_agent.errors import NadError

log = logging.getLogger(__name__)

_BUFFER_BYTES = 2 << 20  # for each batch, the meter must win the interpreter back twice
_BATCH_FRAMES = 32768
_OTHER_FORMATS = {
    b"\x04\x22\x4d\x18": "it is compressed with lz4; pipe it in with `lz4cat FILE |`",
    b"PK\x03\x04": "it is a zip archive; unpack it first",
}


class CaptureFile:
    """One pcap or pcapng, plain or compressed."""

    def __init__(self, path: str, on_idle: Callable[[float], None] = lambda _: None) -> None:
        self._path, self._on_idle = path, on_idle
        self.name = "standard input" if path == STANDARD_INPUT else path
        self.frames = 0
        self.bytes_read = 0
        self.is_cut = False  # it ends mid-record, as a file still being written does
        self._fault: Exception | None = None

    def batches(self) -> Generator[Frames, None, None]:
        """Raises `NadError` at damage, after yielding every frame before it."""
        try:
            with Source(self._path, self._on_idle) as source, decompressed(source) as stream:
                for batch in self._walk(stream, is_pipe=source.is_pipe):
                    self.frames += len(batch.index)
                    self.bytes_read = source.bytes_read
                    yield batch
        except OSError as error:
            raise NadError(f"{self.name}: {error.strerror}") from error
        except DamagedError as error:
            raise NadError(f"{self.name}: damaged after {self.frames:,} frames: {error}") from error

    def _walk(self, stream: io.BufferedIOBase, *, is_pipe: bool) -> Iterator[Frames]:
        buffer, index = bytearray(_BUFFER_BYTES), np.zeros(_BATCH_FRAMES, FRAME)
        try:
            magic = stream.read(4)
        except EOFError:
            raise self._headless() from None
        walker, filled = self._walker(magic), len(magic)
        buffer[:filled] = magic
        has_header = False
        while count := self._read(stream, memoryview(buffer)[filled:], is_pipe=is_pipe):
            filled += count
            if filled < len(buffer) and not is_pipe:
                continue  # a decompressor gives small pieces, and batches should be large
            yield from _records(walker, memoryview(buffer)[:filled], index)
            rest = buffer[walker.position : filled]
            if len(rest) == len(buffer):  # the walker refuses records past its limit
                buffer = bytearray(2 * len(buffer))
            buffer[: len(rest)] = rest
            has_header |= walker.position > 0
            filled, walker.position = len(rest), 0
        yield from _records(walker, memoryview(buffer)[:filled], index)
        if self._fault:
            raise self._fault
        if not (has_header or walker.position):
            raise self._headless()
        if walker.position < filled:
            walker.check_tail(buffer[walker.position : filled])
            self.is_cut = True

    def _headless(self) -> NadError:
        self.is_cut = False
        return NadError(f"{self.name}: it ends inside its file header")

    def _read(self, stream: io.BufferedIOBase, room: memoryview, *, is_pipe: bool) -> int:
        """A fault is held back until what was read before it has been walked."""
        try:
            if not is_pipe:
                return stream.readinto1(room)
            piece = stream.read1(len(room))  # `readinto1` would wait for more than it holds
            room[: len(piece)] = piece
            return len(piece)
        except EOFError:
            self.is_cut = True
        except (OSError, DamagedError) as fault:
            self._fault = fault
        return 0

    def _walker(self, magic: bytes) -> Walker:
        if not magic:
            raise NadError(f"{self.name}: it is empty (0 bytes), so not a capture")
        if walker := walker_for(magic):
            return walker
        hint = _OTHER_FORMATS.get(magic, f"it starts with the bytes {magic.hex(' ')}")
        raise NadError(f"{self.name}: not a pcap or pcapng capture: {hint}")


def _records(walker: Walker, data: memoryview, index: np.ndarray) -> Iterator[Frames]:
    while True:
        try:
            walker.walk(data, index)
        except DamagedError:
            yield Frames(data, index[: walker.count], walker.interfaces, walker.section)
            raise
        if walker.count == 0:
            return
        yield Frames(data, index[: walker.count], walker.interfaces, walker.section)


def in_time_order(paths: Sequence[str]) -> list[str]:
    """Ordered by first packet. Pipes can be read only once, so they keep the order given."""
    if len(paths) < 2 or any(map(is_stream, paths)):
        return list(paths)
    return sorted(paths, key=_first_time)


def is_stream(path: str) -> bool:
    is_stored = os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path)
    return path == STANDARD_INPUT or not is_stored


def _first_time(path: str) -> float:
    with suppress(NadError), closing(CaptureFile(path).batches()) as batches:
        for batch in batches:
            if len(batch.index):
                return int(batch.index["time"][0])
    return float("inf")  # its fault is reported when its turn comes


class CaptureSet:
    """Several captures as one stream. A fault in one is noted, and the rest are still read."""

    def __init__(
        self, paths: Sequence[str], on_idle: Callable[[float], None] = lambda _: None
    ) -> None:
        self.files = [CaptureFile(path, on_idle) for path in in_time_order(capture_paths(paths))]
        self.faults: list[NadError] = []
        self.warnings: list[str] = []
        self.bytes_read = 0

    def batches(self) -> Iterator[Frames]:
        latest, latest_name = 0, ""
        for file in self.files:
            done = self.bytes_read
            try:
                for batch in file.batches():
                    if not len(batch.index):
                        continue
                    times = batch.index["time"]
                    if file.frames == len(times) and times[0] < latest:
                        self._warn(f"{file.name} overlaps {latest_name} in time; flows may split")
                    latest, latest_name = int(times[-1]), file.name
                    self.bytes_read = done + file.bytes_read
                    yield batch
            except NadError as fault:
                self.faults.append(fault)
            if file.is_cut:
                self._warn(f"{file.name} ends mid-record; read its {file.frames:,} whole frames")

    def _warn(self, text: str) -> None:
        self.warnings.append(text)
        log.warning("%s", text)
