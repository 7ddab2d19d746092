"""The state folder: who may use it, and the learned baselines in it."""

import fcntl
import logging
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from nad_agent.errors import NadError, UsageError
from nad_agent.outputs.files import replace_atomically, set_aside
from nad_agent.outputs.outage import reason

BASELINES = "baselines.state"
VERSION_LINE = b"nad-agent baselines 1\n"  # then zlib, whose checksum shows damage, of MessagePack
MAX_BYTES = 64 << 20

_S = TypeVar("_S")

log = logging.getLogger(__name__)


@contextmanager
def claim(folder: Path | None) -> Iterator[None]:
    """Makes the folder and keeps other agents out. The lock ends with the process, however."""
    if folder is None:
        yield
        return
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UsageError(f"state_dir: cannot use {folder}: {reason(error)}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"state_dir: another agent uses {folder}; name another") from None
        yield
    finally:
        os.close(descriptor)


def load_baselines(folder: Path, shape: type[_S]) -> _S | None:
    """None if there are none, or if the file is damaged; it is then set aside, with a warning."""
    path = folder / BASELINES
    try:
        with path.open("rb") as file:
            if file.readline(len(VERSION_LINE)) != VERSION_LINE:
                raise ValueError("damaged, or from another version")
            inflater = zlib.decompressobj()
            packed = inflater.decompress(file.read(MAX_BYTES), MAX_BYTES)
        if not inflater.eof:
            raise ValueError("cut short")
        return msgspec.msgpack.decode(packed, type=shape)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, zlib.error, msgspec.DecodeError) as error:
        log.warning(
            "cannot use %s (%s); %s, and learning anew", path, reason(error), set_aside(path)
        )
        return None


def save_baselines(folder: Path, baselines: object) -> None:
    """Writes nothing if the file already says the same."""
    path = folder / BASELINES
    content = VERSION_LINE + zlib.compress(msgspec.msgpack.encode(baselines), 1)
    try:
        if not (path.exists() and path.read_bytes() == content):
            replace_atomically(path, content)
    except OSError as error:
        raise NadError(f"cannot write {path}: {reason(error)}") from None
