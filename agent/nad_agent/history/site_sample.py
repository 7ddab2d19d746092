"""A site's snapshots as feature rows, with no addresses: `nad-ctl sample` writes the file.

It is a NumPy `.npz` with `version`, `features` (the columns' names), `rows` (float32) and
`is_honest` (true for the rows of a dismissed incident; the others were in no incident).
"""

import io
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from nad_agent.detectors.attacks.old_rows import newer_features
from nad_agent.errors import NadError
from nad_agent.history.encoding import MAX_BYTES

VERSION = 1
MAX_FILE_BYTES = 1 << 30  # unpacked


class SiteSample(NamedTuple):
    features: tuple[str, ...]
    rows: NDArray[np.float32]
    is_honest: NDArray[np.bool_]

    def as_file(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(
            file, version=VERSION, features=self.features, rows=self.rows, is_honest=self.is_honest
        )
        return file.getvalue()


def is_site_sample(path: Path) -> bool:
    """Rather than a capture, whatever its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def read_site_sample(path: Path, features: Sequence[str]) -> SiteSample:
    """With the columns that `features` names, in that order."""
    try:
        with (
            path.open("rb") as file,
            zipfile.ZipFile(file) as members,
            np.lib.npyio.NpzFile(file) as arrays,
        ):
            if sum(member.file_size for member in members.infolist()) > MAX_FILE_BYTES:
                raise NadError(f"{path} unpacks to over {MAX_FILE_BYTES >> 20} MiB")
            if arrays["version"] != VERSION:
                raise NadError(f"{path} is from a newer version; upgrade nad-agent")
            names, rows = arrays["features"].tolist(), arrays["rows"].astype(np.float32)
            is_honest = arrays["is_honest"].astype(bool)
        if rows.shape != (*is_honest.shape, len(names)) or not np.isfinite(rows).all():
            raise ValueError("its rows are damaged")
    except OSError as error:
        raise NadError(f"{path}: {error.strerror}") from None
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise NadError(f"{path} is no whole file of `nad-ctl sample`: {error}") from None
    try:
        return SiteSample(tuple(features), _columns(rows, names, features), is_honest)
    except KeyError as missing:
        raise NadError(
            f"{path} lacks the feature {missing.args[0]}; "
            "take the sample with the version of nad-agent that you train with"
        ) from None


def _columns(
    rows: NDArray[np.float32], names: Sequence[str], features: Sequence[str]
) -> NDArray[np.float32]:
    columns = dict(zip(names, rows.T, strict=True))
    if not columns.keys() >= set(features):
        columns = newer_features(columns) | columns
    return np.column_stack([columns[name] for name in features])


def pack_rows(features: Sequence[str], rows: NDArray[np.float32]) -> bytes:
    """For the history: a line of names, then column by column, which compresses best."""
    text = f"{' '.join(features)}\n".encode() + rows.T.astype("<f4").tobytes()
    return isal_zlib.compress(text, 1)  # the format of zlib, in a fifth of its time


def gather(
    features: Sequence[str], ordinary: Sequence[bytes], honest: Sequence[bytes]
) -> SiteSample:
    """Of packed rows."""
    parts = [np.empty((0, len(features)), np.float32)]
    marks = [np.empty(0, bool)]
    for number, packed in enumerate((*ordinary, *honest)):
        line, values = zlib.decompressobj().decompress(packed, MAX_BYTES).split(b"\n", 1)
        names = line.decode().split()
        rows = np.frombuffer(values, "<f4").reshape(len(names), -1).T
        parts.append(_columns(rows, names, features))
        marks.append(np.full(len(rows), number >= len(ordinary)))
    return SiteSample(tuple(features), np.concatenate(parts), np.concatenate(marks))
