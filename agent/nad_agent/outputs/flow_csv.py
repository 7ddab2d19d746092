"""Finished flows as CSV."""

from collections.abc import Iterator
from contextlib import contextmanager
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
    def __init__(self, path: Path, *, append: bool = False) -> None:
        self._path = path
        with self._reporting():
            self._file = path.open("ab" if append else "wb")
            if not append or path.stat().st_size == 0:
                self._file.write(HEADER)

    def write(self, flows: Records) -> None:
        with self._reporting():
            self._file.write(flow_lines(flows))

    def flush(self) -> None:
        with self._reporting():
            self._file.flush()

    def close(self) -> None:
        with self._reporting():
            self._file.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise NadError(f"{self._path}: cannot write flows: {error.strerror}") from error
