"""Writing files so that a crash or a full disk leaves none half written."""

import os
from contextlib import suppress
from pathlib import Path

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


def append_whole(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Appends all of `content` or, on a full disk, none."""
    file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, mode)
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
