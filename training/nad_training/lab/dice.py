"""Seeded draws. Rates, sizes and counts are log-uniform, to span orders of magnitude evenly."""

import random
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Times = NDArray[np.float64]
Integers = NDArray[np.int64]


class Dice(random.Random):
    """Single values come from `random`, which is quicker at them, and arrays from `many`."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.many = np.random.default_rng(self.getrandbits(128))

    def log(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.random())

    def count(self, low: float, high: float) -> int:
        """A whole number from `low` to `high`, both included."""
        return int(self.log(low, high + 1))

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *options: T) -> T:
        return self.choice(options)

    def mask(self, count: int, share: float) -> NDArray[np.bool_]:
        return self.many.random(count) < share

    def sizes(self, count: int, low: int, high: int) -> Integers:
        """Sizes that are all alike, close to one another, or spread over the range."""
        usual = self.count(low, high)
        low, high = self.pick((usual, usual), (usual, min(high, usual + 30)), (low, high))
        return self.many.integers(low, high + 1, count)

    def ports(self, count: int) -> Integers:
        """Source ports: fixed, sequential or random."""
        return (
            np.full(count, self.randrange(1024, 65536))
            if self.chance(0.3)
            else self.fresh_ports(count)
        )

    def fresh_ports(self, count: int) -> Integers:
        if self.chance(0.5):
            return 1024 + (self.randrange(64512) + np.arange(count)) % 64512
        return self.many.integers(self.pick(1024, 32768, 49152), 65536, count)

    def times(self, count: int, rate: float) -> Times:
        """Times from zero at a mean rate: paced, at random, or in bursts."""
        style = self.pick("paced", "random", "bursts")
        if style == "paced":
            gaps = self.many.lognormal(0, self.log(0.001, 0.5), count)
        else:
            gaps = self.many.exponential(1, count)
        if style == "bursts":
            burst = self.count(2, max(2, min(100, count / 4)))
            gaps *= self.log(0.001, 0.1)
            gaps[::burst] += burst
        times: Times = (gaps.cumsum() - gaps[:1]) / rate
        return times

    def ticks(self, start: float, end: float, period: float) -> Times:
        """A timer's firings, at a random phase and a little late."""
        times = np.arange(start + self.random() * min(period, end - start), end, period)
        return times + self.many.random(len(times)) * period * self.log(0.0005, 0.1)
