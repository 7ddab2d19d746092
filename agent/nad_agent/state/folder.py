"""Who may use the state folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nad_agent.errors import UsageError
from nad_agent.outputs.outage import reason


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
