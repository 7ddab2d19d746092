"""The latest connections of each server, in a table of fixed size, cut into windows."""

from itertools import islice, repeat

import numpy as np
from numpy.typing import NDArray

from nad_agent import DAY
from nad_agent.meter.memory import zeroed_table
from nad_agent.meter.records import Records

WINDOW = 128
YOUNG_CONNECTIONS, YOUNG_STRIDE = 4 * WINDOW, 16
MAX_SERVERS = 1024
MAX_PROTECTED = 512  # this many servers with a baseline are safe from any number of new ones
FREE_AFTER_SWEEP = 256

SAMPLE = np.dtype(
    [("time", "i8"), ("client", "V16"), ("port", "u2")]
    + [(name, "f4") for name in ("syn_ack", "ack", "bytes_up", "bytes_down")]
)
_OPAQUE = np.dtype((np.void, SAMPLE.itemsize))  # NumPy copies these whole, not field by field

Indices = NDArray[np.intp]


class SeriesTable:
    """Gives each server a slot, which holds its last WINDOW samples in a ring."""

    def __init__(self) -> None:
        self.slots: dict[bytes, int] = {}
        self.servers = [b""] * MAX_SERVERS
        self.rings = zeroed_table(MAX_SERVERS * WINDOW, SAMPLE).reshape(-1, WINDOW)
        self.counts = np.zeros(MAX_SERVERS, np.intp)
        self.evicted = 0  # servers dropped to make room
        self.turned_away = 0  # connections of new servers that found no room
        self._free = list(range(MAX_SERVERS))[::-1]

    def admit(self, servers: list[bytes]) -> Indices:
        """The slot of each server, or -1 where a new one finds the table full."""
        slots = self._look_up(servers)
        unknown = np.flatnonzero(slots < 0)
        if len(unknown) and self._free:
            newcomers = [servers[row] for row in unknown.tolist()]
            for server in islice(dict.fromkeys(newcomers), len(self._free)):
                self.slots[server] = slot = self._free.pop()
                self.servers[slot] = server
            slots[unknown] = self._look_up(newcomers)
        self.turned_away += int(np.count_nonzero(slots < 0))
        return slots

    def completed_windows(
        self, slots: Indices, samples: Records
    ) -> tuple[Indices, Records, Indices]:
        """The rows that would end a window if stored, those windows, and the servers' counts.

        Windows follow one another, but overlap while a server is young.
        """
        order, rank = _group(slots)
        counts = self.counts[slots[order]] + rank + 1
        is_young = (counts >= WINDOW) & (counts < YOUNG_CONNECTIONS)
        ends = np.flatnonzero(counts % np.where(is_young, YOUNG_STRIDE, WINDOW) == 0)
        ends = ends[np.argsort(order[ends])]
        back = np.arange(WINDOW)[::-1]
        is_new = back <= rank[ends, None]
        places = (counts[ends, None] + np.arange(WINDOW)) % WINDOW
        windows = self.rings.view(_OPAQUE)[slots[order[ends], None], places]
        windows[is_new] = samples.view(_OPAQUE)[order[(ends[:, None] - back)[is_new]]]
        return order[ends], windows.view(SAMPLE), counts[ends]

    def store(self, slots: Indices, samples: Records) -> None:
        order, rank = _group(slots)
        slots = slots[order]
        position = self.counts[slots] + rank
        self.counts += np.bincount(slots, minlength=MAX_SERVERS)
        kept = position >= self.counts[slots] - WINDOW
        rings = self.rings.view(_OPAQUE)
        rings[slots[kept], position[kept] % WINDOW] = samples.view(_OPAQUE)[order[kept]]

    def last_seen(self) -> NDArray[np.int64]:
        return self.rings["time"][np.arange(MAX_SERVERS), (self.counts - 1) % WINDOW]

    def most_recent(self, slots: list[int]) -> list[int]:
        """The MAX_PROTECTED of these slots that were used last. Unused ones rank last."""
        seen, counts = self.last_seen().tolist(), self.counts.tolist()
        ranked = sorted(slots, key=lambda slot: (counts[slot] > 0, seen[slot]), reverse=True)
        return ranked[:MAX_PROTECTED]

    def sweep(self, now: int, learned: list[int]) -> list[int]:
        """Make room for new servers by dropping the least busy. Returns the slots freed."""
        shortage = FREE_AFTER_SWEEP - len(self._free)
        if shortage <= 0:
            return []
        idle_days = (now - self.last_seen()).clip(min=0) / DAY
        worth = self.counts.clip(max=4 * WINDOW) * 0.5**idle_days
        worth[self._free + self.most_recent(learned)] = np.inf
        freed: list[int] = np.argsort(worth, kind="stable")[:shortage].tolist()
        for slot in freed:
            del self.slots[self.servers[slot]]
        self.counts[freed] = 0
        self._free += freed
        self.evicted += shortage
        return freed

    def _look_up(self, servers: list[bytes]) -> Indices:
        return np.fromiter(map(self.slots.get, servers, repeat(-1)), np.intp, len(servers))


def _group(slots: Indices) -> tuple[Indices, Indices]:
    """The order that groups rows by slot, and in that order each row's rank within its slot."""
    order = np.argsort(slots.astype(np.int16), kind="stable")  # 16 bits get a radix sort
    sizes = np.bincount(slots)
    return order, np.arange(len(slots)) - np.repeat(sizes.cumsum() - sizes, sizes)
