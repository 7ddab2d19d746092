"""Opens a capture file, a pipe or standard input as a stream of bytes."""

import errno
import fcntl
import io
import os
import select
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STANDARD_INPUT = "-"
_PATIENCE_S = 0.25
_PIPE_BYTES = 1 << 20


class Source(io.RawIOBase):
    """The bytes as stored. While a pipe is silent, calls `on_idle` with the seconds waited."""

    def __init__(self, path: str, on_idle: Callable[[float], None] = lambda _: None) -> None:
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

    def seekable(self) -> bool:
        return not self.is_pipe

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.bytes_read = self._file.seek(offset, whence)
        return self.bytes_read

    def tell(self) -> int:
        return self.bytes_read

    def readinto(self, buffer: "WriteableBuffer") -> int:
        began = time.monotonic()
        while self.is_pipe and not select.select([self._file], [], [], _PATIENCE_S)[0]:
            self._on_idle(time.monotonic() - began)
        count = self._file.readinto(buffer)
        self.bytes_read += count
        return count

    def close(self) -> None:
        if hasattr(self, "_file"):  # also called when opening failed
            self._file.close()
        super().close()
