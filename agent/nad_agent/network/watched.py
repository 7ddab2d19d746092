"""The time that was watched. What happened outside it is unknown, so it counts for nothing."""

from bisect import bisect_right, insort
from dataclasses import dataclass

from nad_agent import SECOND
from nad_agent.flows.meter import LONGEST_QUIET
from nad_agent.flows.streams import Batch

MAX_SPANS = 4096  # a restart a day for ten years
SHORTEST_SPAN = SECOND  # a stray timestamp makes a shorter one


@dataclass(slots=True)
class Span:
    """Unbroken watching, from its first frame to its last, in packet time."""

    start: int
    end: int
    total_before: int  # the time watched until it began


class TimeWatched:
    """A clock that stands still while the sensor is off or gets no frames, and never jumps."""

    def __init__(self) -> None:
        self.since = 0  # the steady time at which the latest restart or gap in capture ended
        self._until = 0  # of the latest frame
        self._total_before = 0  # until `since`
        self._ended: list[Span] = []  # by their start
        self._current: Span | None = None
        self.epoch = self._last_batch = 0

    def total(self, now: int) -> int:
        """Up to a steady time in the current batch, with all earlier runs."""
        return self._total_before + max(0, min(now, self._until + LONGEST_QUIET) - self.since)

    def total_at(self, packet_time: int) -> int:
        """Up to any packet time. One that a reset clock has shown twice means the later."""
        if self._current and packet_time >= self._current.start:
            return self.total(packet_time - self.epoch)
        count = bisect_right(self._ended, packet_time, key=_start)
        if not count:
            return 0
        span = self._ended[count - 1]
        return span.total_before + min(packet_time, span.end) - span.start

    @property
    def spans(self) -> list[Span]:
        """The last is the current one, which grows."""
        return [*self._ended, self._current] if self._current else list(self._ended)

    def follow(self, batch: Batch) -> None:
        """No batch spans a gap's end."""
        has_resumed = batch.frames_since != self.since
        if has_resumed:
            self._total_before, self.since = self.total(batch.frames_since), batch.frames_since
        self._until = batch.frames_until
        if has_resumed or batch.epoch != self.epoch or not self._current:
            self._end_span()
            start = max(self.since, self._last_batch)
            self._current = Span(start + batch.epoch, start + batch.epoch, self.total(start))
        self._current.end = max(self._current.end, self._until + batch.epoch)
        self.epoch, self._last_batch = batch.epoch, batch.now

    def _end_span(self) -> None:
        if self._current and self._current.end - self._current.start >= SHORTEST_SPAN:
            insort(self._ended, self._current, key=_start)
            del self._ended[:-MAX_SPANS]

    def restore(self, spans: list[Span]) -> None:
        self._ended = sorted(spans, key=_start)[-MAX_SPANS:]
        self._total_before = max(
            (span.total_before + span.end - span.start for span in spans), default=0
        )


def _start(span: Span) -> int:
    return span.start
