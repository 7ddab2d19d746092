"""Decides what to send next, so that a storm becomes digests. It reads no clock."""

from nad_agent.incidents.alert import Severity
from nad_agent.outputs.notify.messages import Backlog

BURST = 3  # messages that may go at once
INTERVAL = 300.0  # seconds, after which one more may go
FIRST_RETRY = 1.0  # seconds; it doubles up to INTERVAL


class Pace:
    def __init__(self) -> None:
        self.backlog = Backlog()
        self._spent_until = -INTERVAL * BURST  # each message sent moves this on by INTERVAL
        self._last_severity = Severity.HIGH
        self._retry_at, self._retry_delay = 0.0, FIRST_RETRY

    def due_at(self, *, is_last_chance: bool = False) -> float | None:
        """What is worse than the last message sent does not wait behind a storm."""
        if not self.backlog:
            return None
        if is_last_chance or self.backlog.worst[0].severity < self._last_severity:
            return self._retry_at
        return max(self._retry_at, self._spent_until + INTERVAL)

    def take(self, now: float) -> Backlog:
        """One message if all that wait may go singly, else all of them, for a digest."""
        if len(self.backlog) <= min(BURST, (now - self._spent_until) // INTERVAL):
            return self.backlog.take_worst()
        taken, self.backlog = self.backlog, Backlog()
        return taken

    def sent(self, taken: Backlog, now: float) -> None:
        self._spent_until = min(max(self._spent_until, now - BURST * INTERVAL) + INTERVAL, now)
        self._last_severity = taken.worst[0].severity
        self._retry_delay = FIRST_RETRY

    def failed(self, taken: Backlog, now: float) -> None:
        taken.extend(self.backlog)
        self.backlog = taken
        self._retry_at = now + self._retry_delay
        self._retry_delay = min(2 * self._retry_delay, INTERVAL)
