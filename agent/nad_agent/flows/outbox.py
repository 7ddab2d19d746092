"""Hands the meter's structs to Python as NumPy records."""

from typing import Any

import cython
import numpy as np
from cython.cimports.nad_agent._c import memory_of
from cython.cimports.nad_agent.flows._flow import (
    Activity,
    Flow,
    fact_bits,
    sample_activity,
    sample_flow,
)

from nad_agent.flows.records import copied
from nad_agent.tables.memory import zeroed_table

SPARE_RECORDS = 64  # that still fit in a full outbox: one packet may give several
FACTS: dict[str, int] = fact_bits()  # the bits of `Flow.facts`


def record_type(sample: object, size: int) -> np.dtype[np.void]:
    """The NumPy type of a struct, from a view of one."""
    dtype = np.asarray(sample).dtype
    assert dtype.itemsize == size
    return dtype


FLOW = record_type(sample_flow(), cython.sizeof(Flow))
ACTIVITY_RECORD = record_type(sample_activity(), cython.sizeof(Activity))


class Outbox:
    def __init__(self, dtype: np.dtype[np.void], capacity: int) -> None:
        self.records = zeroed_table(capacity + SPARE_RECORDS, dtype)
        self.memory = cython.cast(cython.p_char, memory_of(self.records))
        self.record_size, self.capacity, self.count = dtype.itemsize, capacity, 0
        self.spare = SPARE_RECORDS

    def place(self) -> cython.p_void:
        """Where to write the next record, which holds stale bytes."""
        self.count = min(self.count, self.capacity + self.spare - 1)
        self.count += 1
        return self.memory + (self.count - 1) * self.record_size

    def is_full(self) -> cython.bint:
        return self.count >= self.capacity

    def take(self) -> Any:  # noqa: ANN401
        records = copied(self.records[: self.count])
        self.count = 0
        return records
