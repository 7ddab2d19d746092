"""Finds the commonest of many values, in bounded memory."""

from collections.abc import Hashable
from heapq import nlargest
from typing import Generic, TypeVar

_CAPACITY = 16

_T = TypeVar("_T", bound=Hashable)


class Poll(Generic[_T]):
    __slots__ = ("counts", "leader", "total")

    def __init__(self) -> None:
        self.counts: dict[_T, int] = {}
        self.total = 0
        self.leader: _T

    def add(self, value: _T, margin: int = 1) -> None:
        """The value takes the lead once it has over `margin` times the leader's count."""
        if len(self.counts) >= _CAPACITY and value not in self.counts:
            kept = nlargest(_CAPACITY // 2, self.counts, key=self.counts.__getitem__)
            self.counts = {each: self.counts[each] for each in (self.leader, *kept)}
        self.counts[value] = self.counts.get(value, 0) + 1
        self.total += 1
        if self.total == 1 or self.counts[value] > margin * self.counts[self.leader]:
            self.leader = value

    @property
    def is_settled(self) -> bool:
        """Whether all but a few strays agree."""
        return self.counts[self.leader] >= 0.9 * self.total
