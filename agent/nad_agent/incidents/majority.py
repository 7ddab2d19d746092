"""Finds the commonest of many values, in bounded memory."""

from collections.abc import Hashable
from heapq import nlargest
from typing import Generic, TypeVar

_CAPACITY = 16

_T = TypeVar("_T", bound=Hashable)


class Majority(Generic[_T]):
    __slots__ = ("_counts", "leader", "total")

    def __init__(self) -> None:
        self._counts: dict[_T, int] | None = None  # mostly all agree, and need none
        self.total = 0
        self.leader: _T

    def add(self, value: _T, margin: int = 1) -> None:
        """The value takes the lead once it has over `margin` times the leader's count."""
        if not self.total:
            self.leader = value
        elif self._counts or value != self.leader:
            counts = self.counts
            if len(counts) >= _CAPACITY and value not in counts:
                kept = nlargest(_CAPACITY // 2, counts, key=counts.__getitem__)
                counts = {each: counts[each] for each in (self.leader, *kept)}
            counts[value] = counts.get(value, 0) + 1
            if counts[value] > margin * counts[self.leader]:
                self.leader = value
            self._counts = counts
        self.total += 1

    @property
    def counts(self) -> dict[_T, int]:
        return self._counts or {self.leader: self.total}

    @property
    def is_settled(self) -> bool:
        """Whether all but a few strays agree."""
        return not self._counts or self._counts[self.leader] >= 0.9 * self.total
