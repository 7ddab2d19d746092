"""The files in which detectors keep what they have learned.

Each is a line with its name and format version, then MessagePack in zlib, whose checksum shows
damage.
"""

import logging
import zlib
from pathlib import Path

import msgspec

from nad_agent.detectors.protocol import StateFormat
from nad_agent.errors import NadError, reason
from nad_agent.files import replace_atomically, set_aside

MAX_BYTES = 64 << 20

log = logging.getLogger(__name__)


def state_path(folder: Path, form: StateFormat) -> Path:
    return folder / f"{form.name}.state"


def load_state(folder: Path, form: StateFormat) -> object:
    """None if there is none, or if the file is damaged; it is then set aside, with a warning."""
    path = state_path(folder, form)
    shapes = {_first_line(form, version): shape for version, shape in form.versions.items()}
    try:
        with path.open("rb") as file:
            shape = shapes.get(file.readline(256))
            if shape is None:
                raise ValueError("damaged, or from another version")
            inflater = zlib.decompressobj()
            packed = inflater.decompress(file.read(MAX_BYTES), MAX_BYTES)
        if not inflater.eof:
            raise ValueError("cut short")
        return msgspec.msgpack.decode(packed, type=shape)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, zlib.error, msgspec.DecodeError) as error:
        reject_state(path, error)
        return None


def reject_state(path: Path, error: Exception) -> None:
    log.warning("cannot use %s (%s); %s, and learning anew", path, reason(error), set_aside(path))


def save_state(folder: Path, form: StateFormat, state: object) -> None:
    """Writes nothing if the file already says the same."""
    path = state_path(folder, form)
    packed = zlib.compress(msgspec.msgpack.encode(state), 1)
    content = _first_line(form, max(form.versions)) + packed
    with NadError.if_failing(f"cannot write {path}"):
        if not (path.exists() and path.read_bytes() == content):
            replace_atomically(path, content)


def _first_line(form: StateFormat, version: int) -> bytes:
    return f"nad-agent {form.name} {version}\n".encode()
