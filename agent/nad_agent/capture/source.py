"""Opens a capture file, a pipe or standard input as a stream of plain bytes."""

import errno
import fcntl
import io
import os
import select
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STANDARD_INPUT = "-"
_PATIENCE_S = 0.25
_PIPE_BYTES = 1 << 20
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma", b"BZh": "bz2"}


class Source(io.RawIOBase):
    """The bytes as stored. While a pipe is silent, calls `on_idle` with the seconds waited."""

    def __init__(self, path: str, on_idle: Callable[[float], None]) -> None:
        if path == STANDARD_INPUT:
            self._file = io.FileIO(0, closefd=False)
        else:  # a named pipe with no writer would block here, deaf to Ctrl-C
            self._file = io.FileIO(
                path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
            )
        if self._file.isatty():
            raise OSError(errno.EINVAL, "it is a terminal; pipe a capture in, or name a file")
        self._on_idle = on_idle
        self.is_pipe = not stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
        self.bytes_read = 0
        if self.is_pipe and sys.platform == "linux":
            with suppress(OSError):  # a wider pipe means larger batches and fewer stalls
                fcntl.fcntl(self._file, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        waited = 0.0
        while self.is_pipe and not select.select([self._file], [], [], _PATIENCE_S)[0]:
            waited += _PATIENCE_S
            self._on_idle(waited)
        count = self._file.readinto(buffer)
        self.bytes_read += count
        return count

    def close(self) -> None:
        if hasattr(self, "_file"):  # also called when opening failed
            self._file.close()
        super().close()


def decompressed(source: Source) -> io.BufferedIOBase:
    stream = io.BufferedReader(source)
    head = stream.peek(1)  # a pipe may give one byte; no capture starts like these
    for magic, module in _COMPRESSIONS.items():
        if head and magic.startswith(head[: len(magic)]):
            opened: io.BufferedIOBase = import_module(module).open(stream)
            return opened
    return stream
