"""A bounded table in which keys that are seen once cannot push out keys that recur."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar

MAX_NEW, MAX_RECURRING = 2048, 8192


class Dated(Protocol):
    last: int


K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Dated)


class RecentTable(Generic[K, V]):
    def __init__(self, make: Callable[[], V], lifetime: int) -> None:
        self._make, self._lifetime = make, lifetime
        self._recurring: dict[K, V] = {}
        self._new: OrderedDict[K, V] = OrderedDict()
        self._next_expiry = self.shed = 0

    def get(self, key: K) -> V | None:
        return self._recurring.get(key) or self._new.get(key)

    def entry(self, key: K) -> V:
        """Made, if there is none."""
        if value := self._recurring.get(key):
            return value
        value = self._new.pop(key, None)
        if value and len(self._recurring) < MAX_RECURRING:
            self._recurring[key] = value
            return value
        value = self._new[key] = value or self._make()
        if len(self._new) > MAX_NEW:
            self._new.popitem(last=False)
            self.shed += 1
        return value

    def expire(self, now: int) -> None:
        if now < self._next_expiry:
            return
        oldest = now
        for table in (self._recurring, self._new):
            for key in [key for key, value in table.items() if now - value.last > self._lifetime]:
                del table[key]
            oldest = min([oldest, *(value.last for value in table.values())])
        self._next_expiry = oldest + self._lifetime
