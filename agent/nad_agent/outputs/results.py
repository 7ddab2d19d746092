"""The files that a replay leaves. None is touched until the run has something to put in it."""

import errno
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nad_agent.config import Config
from nad_agent.errors import NadError, UsageError
from nad_agent.meter.records import Records

if TYPE_CHECKING:
    from nad_agent.outputs.flow_csv import FlowCsv
    from nad_agent.outputs.report.page import Report


def require_writable(path: Path, content: str) -> None:
    """Refuses before the work what would fail after it, and changes nothing."""
    try:
        if not path.exists():
            tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()
        elif not path.is_fifo():  # closing a pipe would end its reader
            os.close(os.open(path, os.O_WRONLY))
        elif not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        raise NadError(f"{path}: cannot write {content}: {error.strerror}") from None


def begin_report(path: Path, captures: Sequence[str], config: Config) -> "Report":
    try:
        from nad_agent.outputs.report.page import Report
    except ImportError as error:
        raise UsageError(
            f"--report needs Jinja2 and Matplotlib ({error}); "
            'run `pip install ".[report]"` in a clone of nad-agent'
        ) from None
    return Report(path, captures, config)


class FlowFile:
    """Opened by its first rows, and given up at its first fault, so that it has no holes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._csv: FlowCsv | None = None
        self._has_failed = False

    def write(self, flows: Records) -> None:
        if self._has_failed:
            return
        try:
            csv = self._opened()
            csv.write(flows)
            csv.flush()
        except NadError:
            self._has_failed = True
            raise

    def close(self) -> None:
        self._opened().close()

    def _opened(self) -> "FlowCsv":
        if self._csv is None:
            from nad_agent.outputs.flow_csv import FlowCsv

            self._csv = FlowCsv(self._path)
        return self._csv
