"""Which captures there are, where their tables go, and which are finished."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nad_agent.capture.folders import is_capture
from nad_agent.errors import NadError, UsageError

_SUFFIXES = re.compile(r"(\.(pcap|pcapng|cap))?(\.(gz|zst|xz|bz2))?$", re.IGNORECASE)


class Job(NamedTuple):
    capture: Path
    table: Path

    @property
    def receipt(self) -> Path:
        """Says what the table was made from. It is empty while the table is being written."""
        return self.table.with_name(f".{self.table.name}.made")

    def fingerprint(self, options: object) -> str:
        status = self.capture.stat()
        facts = (str(self.capture.resolve()), status.st_size, status.st_mtime_ns, options)
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def is_finished(self, options: object) -> bool:
        return all(
            path.is_file() for path in (self.capture, self.table, self.receipt)
        ) and self.receipt.read_text() == self.fingerprint(options)

    def claim(self) -> None:
        if self.table.exists() and not self.receipt.exists():
            raise NadError(f"{self.table} is not a table of this command; move it away")
        self.table.parent.mkdir(parents=True, exist_ok=True)
        self.receipt.write_text("")


def plan(inputs: Sequence[Path], out: Path, suffix: str) -> list[Job]:
    """Tables are laid out as their captures are, below the folder that holds all inputs."""
    paths = [Path(os.path.abspath(path)) for path in inputs]
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    captures = list(dict.fromkeys(capture for path in paths for capture in _captures(path)))
    names = [str(capture.relative_to(root)) for capture in captures]
    stems = [_SUFFIXES.sub("", name) for name in names]
    uses = Counter(stems)
    return [
        Job(capture, out.absolute() / f"{stem if uses[stem] == 1 else name}.{suffix}")
        for capture, name, stem in zip(captures, names, stems, strict=True)
    ]


def _captures(path: Path) -> list[Path]:
    if not path.is_dir():
        if path.exists() and not path.is_file():
            raise UsageError(f"{path}: each capture is read twice, so it must be a file")
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
        and is_capture(str(file))
    ]
    if not found:
        raise UsageError(f"{path}: this folder holds no pcap or pcapng capture")
    return found
