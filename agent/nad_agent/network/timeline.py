"""A mapping that can be read as it stood at any time in the current batch."""

from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Timeline(Generic[K, V]):
    """A whole batch is learned before it is judged, yet no verdict may depend on where it ends."""

    def __init__(self) -> None:
        self.latest: dict[K, V] = {}
        self._replaced: dict[K, list[tuple[int, V | None]]] = {}  # when, and the value until then

    def at(self, key: K, time: int) -> V | None:
        """Without the changes made at that time or later."""
        if key in self._replaced:
            for changed, value in self._replaced[key]:
                if changed >= time:
                    return value
        return self.latest.get(key)

    def set(self, key: K, value: V | None, time: int) -> None:
        self._replaced.setdefault(key, []).append((time, self.latest.pop(key, None)))
        if value is not None:
            self.latest[key] = value

    def forget_before(self, time: int) -> None:
        if self._replaced:
            self._replaced = {
                key: changes for key, changes in self._replaced.items() if changes[-1][0] >= time
            }
