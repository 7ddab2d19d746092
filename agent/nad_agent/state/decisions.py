"""The small files in which `nad-ctl` leaves the operator's decisions, for the agent to follow.

They lie apart from the history, so that neither its limits nor its loss undoes a decision.
"""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nad_agent.errors import NadError

VERSION = 1
MAX_BYTES = 4_000_000

Entries = dict[str, Any]


class DecisionFile:
    """JSON entries by name. Root may write it in the folder of a service that is not root."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / f"{name}.json"
        self._seen: object = None

    def has_changed(self) -> bool:
        """Since the last call."""
        before, self._seen = self._seen, None
        with suppress(OSError):
            status = self.path.stat()
            self._seen = status.st_ino, status.st_ctime_ns, status.st_size
        return self._seen != before

    def read(self) -> Entries:
        try:
            with open(os.open(self.path, os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                document = json.loads(file.read(MAX_BYTES))
            if document["version"] != VERSION:
                raise NadError(f"{self.path} is from a newer version; upgrade nad-agent")
            return dict(document["entries"])
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise NadError(f"cannot read {self.path}: {_cause(error)}") from None
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise self.damaged(error) from None

    def damaged(self, error: Exception) -> NadError:
        return NadError(f"{self.path} is damaged ({error}); mend or delete it")

    @contextmanager
    def editing(self) -> Iterator[Entries]:
        """Writes the entries back after the block. Other editors wait for their turn."""
        try:
            with self._locked():
                entries = self.read()
                yield entries
                content = json.dumps({"version": VERSION, "entries": entries}, indent=1).encode()
                if len(content) > MAX_BYTES:
                    raise NadError(f"{self.path} is full; remove some of its entries first")
                os.replace(self._draft(content), self.path)
                with self._opened(self.path.parent) as folder:
                    os.fsync(folder)
        except OSError as error:
            raise NadError(f"cannot write {self.path}: {_cause(error)}") from None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        lock = self.path.with_name(".decisions.lock")
        if not lock.exists():
            draft = self._draft(b"")
            with suppress(FileExistsError):
                os.link(draft, lock)
            os.unlink(draft)
        with self._opened(lock) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield

    @staticmethod
    @contextmanager
    def _opened(path: Path) -> Iterator[int]:
        descriptor = os.open(path, os.O_NONBLOCK)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _draft(self, content: bytes) -> str:
        """A new file of the folder's owner. Its name is random, so it follows no planted link."""
        descriptor, draft = tempfile.mkstemp(prefix=f".{self.path.name}.", dir=self.path.parent)
        try:
            with open(descriptor, "wb") as file:
                owner = self.path.parent.stat()
                if owner.st_uid != os.geteuid():
                    os.fchown(descriptor, owner.st_uid, owner.st_gid)
                file.write(content)
                file.flush()
                os.fsync(descriptor)
        except OSError:
            os.unlink(draft)
            raise
        return draft


def _cause(error: OSError) -> str:
    return f"{error.strerror}{'; run this with sudo' * isinstance(error, PermissionError)}"
