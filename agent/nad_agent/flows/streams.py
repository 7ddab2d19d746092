"""The named streams of records that the meter makes of frames."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from nad_agent.flows.outbox import ACTIVITY_RECORD
from nad_agent.flows.records import Records


class Stream(NamedTuple):
    """All but `ACTIVITY` are declared beside their `Reader`."""

    name: str
    record_type: np.dtype[np.void]
    capacity: int  # records that end a batch
    reader: Callable[["Stream", int], Any] | None = None  # takes `max_flows` too
    has_names: bool = False  # it reads DHCP or DNS, which `names: false` forbids
    options: object = None  # for its reader; of several who want the stream, the last one's count


ACTIVITY = Stream("activity", ACTIVITY_RECORD, 8192)


class Batch(NamedTuple):
    """Records in time order.

    A batch always ends at each whole hour of the steady clock, and before `epoch` changes.
    """

    records: Mapping[str, Records]  # by the name of their stream
    now: int
    epoch: int
    frames_since: int = 0  # frames came with no gap between these steady times
    frames_until: int = 0

    @property
    def size(self) -> int:
        return sum(records.nbytes for records in self.records.values())

    def of(self, stream: Stream) -> Records:
        """None of them, if the stream is off."""
        found = self.records.get(stream.name)
        return np.empty(0, stream.record_type) if found is None else found
