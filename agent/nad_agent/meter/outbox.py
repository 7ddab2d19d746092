"""Hands the meter's structs to Python as NumPy records."""

from typing import Any

import cython
import numpy as np
from cython.cimports.nad_agent._c import memory_of
from cython.cimports.nad_agent.meter._flow import Flow, Snapshot, sample_flow, sample_snapshot

FLOW = np.asarray(sample_flow()).dtype
SNAPSHOT = np.asarray(sample_snapshot()).dtype
assert (FLOW.itemsize, SNAPSHOT.itemsize) == (cython.sizeof(Flow), cython.sizeof(Snapshot))


class Outbox:
    def __init__(self, dtype: np.dtype[np.void], capacity: int) -> None:
        self.records = np.zeros(capacity, dtype)
        self.memory = cython.cast(cython.p_char, memory_of(self.records))
        self.record_size, self.capacity, self.count = dtype.itemsize, capacity, 0

    def place(self) -> cython.p_void:
        """Where to write the next record. The outbox must not be full."""
        self.count += 1
        return self.memory + (self.count - 1) * self.record_size

    def is_full(self) -> cython.bint:
        return self.count == self.capacity

    def take(self) -> Any:  # noqa: ANN401
        """The records so far, valid until the next is placed."""
        records = self.records[: self.count]
        self.count = 0
        return records
