"""Finished flows as CSV."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from nad_agent.errors import NadError
from nad_agent.meter.columns import flow_columns
from nad_agent.meter.outbox import FLOW
from nad_agent.meter.records import Records
from nad_agent.outputs.csv_text import csv_lines

HEADER = ",".join(flow_columns(np.zeros(0, FLOW))).encode() + b"\n"


def flow_lines(flows: Records) -> bytes:
    return csv_lines(list(flow_columns(flows).values()))


class FlowCsv:
    """Rows reach the file at `flush` and `close`. On a full disk it ends with a whole row."""

    def __init__(self, path: Path, *, append: bool = False) -> None:
        self._path = path
        with self._reporting():
            self._file = path.open("ab" if append else "wb", buffering=0)
            self._unwritten = b"" if append and path.stat().st_size else HEADER

    def write(self, flows: Records) -> None:
        self._unwritten += flow_lines(flows)

    def flush(self) -> None:
        lines, self._unwritten = self._unwritten, b""
        done = 0
        with self._reporting():
            try:
                while done < len(lines):
                    done += self._file.write(lines[done:])
            except OSError:
                half_row = done - (lines.rfind(b"\n", 0, done) + 1)
                with suppress(OSError):  # a pipe cannot take it back
                    self._file.truncate(self._file.tell() - half_row)
                raise

    def close(self) -> None:
        with self._reporting(), self._file:
            self.flush()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise NadError(f"{self._path}: cannot write flows: {error.strerror}") from error
