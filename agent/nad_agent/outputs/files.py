"""Files that a service writes for months: capped, and never left half written."""

import os
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from nad_agent.config import Config

MEGABYTE = 1_000_000


def replace_atomically(path: Path, content: bytes, mode: int = 0o600) -> None:
    """After a crash or a power cut, the file is the old one or the new one."""
    draft = path.with_name(f".{path.name}.new")
    try:
        with draft.open("wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        raise
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def set_aside(path: Path) -> str:
    """Moves a damaged file out of the way, over any earlier one, and says what became of it."""
    kept = path.with_name(f"{path.name}.damaged")
    try:
        path.replace(kept)
    except OSError as error:
        return f"could not set it aside ({error.strerror})"
    return f"set it aside as {kept.name}"


def append_whole(path: Path, content: bytes, mode: int = 0o640) -> None:
    """Appends all of `content` or, on a full disk, none. A pipe with no reader is an error."""
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, mode)
    size = os.fstat(file).st_size
    try:
        while content:
            content = content[os.write(file, content) :]
    except OSError:
        with suppress(OSError):
            os.ftruncate(file, size)
        raise
    finally:
        os.close(file)


def rotate_if_full(path: Path, config: Config) -> bool:
    """Renames a file at its cap to `.1`, that to `.2` and so on, which log shippers follow."""
    if not path.is_file() or path.stat().st_size < config.max_file_mb * MEGABYTE:
        return False
    path = path.resolve()  # a link stays, and so does the disk that it leads to
    names = [path, *(Path(f"{path}.{number + 1}") for number in range(config.keep_files))]
    for newer, older in reversed(list(pairwise(names))):
        with suppress(FileNotFoundError):
            newer.replace(older)
    return True
