"""The mapping for whatever traffic can make grow."""

from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class BoundedDict(OrderedDict[K, V]):
    """Past its capacity, the oldest entry goes. Only `renew` makes an entry young again."""

    def __init__(self, capacity: int, on_evict: Callable[[K, V], object] | None = None) -> None:
        super().__init__()
        self.capacity, self._on_evict = capacity, on_evict
        self.shed = 0

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        if len(self) > self.capacity:
            evicted = self.popitem(last=False)
            self.shed += 1
            if self._on_evict:
                self._on_evict(*evicted)

    def renew(self, key: K, value: V) -> V:
        if key not in self or self[key] is not value:  # setting it would run Python
            self[key] = value
        self.move_to_end(key)
        return value

    def expire(self, is_stale: Callable[[V], bool]) -> None:
        """Drop entries from the oldest on, up to the first that is not stale."""
        while self and is_stale(next(iter(self.values()))):
            self.popitem(last=False)
