"""One server's life: learning its baseline, straying from it, and learning anew."""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nad_agent import SECOND
from nad_agent.detectors.latency.baseline import LEARNING_WINDOWS, Baseline, Measures, Symptom
from nad_agent.detectors.latency.series_table import SAMPLE, WINDOW
from nad_agent.meter.records import Records

if TYPE_CHECKING:
    from nad_agent.detectors.latency.uplink import Episode

CONFIRMING_WINDOWS = 3
CALMING_WINDOWS = 3
LASTING_WINDOWS = 12
LASTING_TIME = 1800 * SECOND
REFRESH_TIME = 3600 * SECOND


@dataclass(slots=True, eq=False)
class Run:
    """Windows that strayed from the baseline, with at most short calms between them."""

    baseline: Baseline
    before: Records  # up to a window of samples from before the change
    since: int
    doubt: int  # how far `since` may be off
    connections: int = 0
    streak: int = 0  # windows in a row with a symptom
    examined: int | None = None
    episode: "Episode | None" = None  # set once the change is confirmed

    @property
    def is_dismissed(self) -> bool:
        return self.examined is not None and self.episode is None


class ServerWatch:
    def __init__(self, baseline: Baseline | None = None) -> None:
        self.baseline = baseline
        self.run: Run | None = None
        self._windows: deque[bytes] = deque(maxlen=LEARNING_WINDOWS + 1)
        self._measures: deque[Measures] = deque(maxlen=LEARNING_WINDOWS + 1)
        self._calm = 0  # windows in a row without a symptom
        self._learned_at: int | None = None

    def add(self, window: Records, measures: Measures, now: int) -> Run | None:
        """Take the next window. Returns the run once it is long enough to be examined."""
        self._windows.append(window.tobytes())
        self._measures.append(measures)
        if self._learned_at is None:
            self._learned_at = now
        if self.baseline is None:
            if len(self._windows) == LEARNING_WINDOWS:
                self._learn(now)
            return None
        if symptoms := self.baseline.symptoms(measures):
            self._calm = 0
            self.run = self.run or self._begin_run(self.baseline, symptoms)
            self.run.streak += 1
        else:
            self._calm += 1
            if self._calm > LEARNING_WINDOWS and now - self._learned_at >= REFRESH_TIME:
                self._learn(now)
        if self.run:
            self._extend(self.run, now)
        return self.run if self.run and self.run.streak >= CONFIRMING_WINDOWS else None

    def recent(self, count: int) -> tuple[Records, list[Measures]]:
        """The last windows, as [window, sample], and their measures."""
        windows = np.frombuffer(b"".join(self._windows), SAMPLE).reshape(-1, WINDOW)
        return windows[-count:], list(self._measures)[-count:]

    def _begin_run(self, baseline: Baseline, symptoms: Symptom) -> Run:
        windows, _ = self.recent(2)
        rows = windows.ravel()
        start = len(rows) - WINDOW
        if symptoms is not Symptom.PERIODIC:
            # The change began where times outside the usual band start to pile up.
            usual = baseline.usual
            outside = abs(rows["syn_ack"] - usual.median) > usual.high - usual.low
            start = int((outside - outside[start:].mean() / 2)[::-1].cumsum()[::-1].argmax())
        return Run(
            baseline=baseline,
            before=rows[:start][-WINDOW:].copy(),
            since=int(rows["time"][start]),
            doubt=int(np.median(np.diff(rows["time"]))) * WINDOW,
            connections=len(rows) - start - WINDOW,
        )

    def _extend(self, run: Run, now: int) -> None:
        run.connections += WINDOW
        if self._calm:
            run.streak = 0
            if self._calm >= CALMING_WINDOWS or run.episode is None:
                self.run = None
        elif run.connections >= LASTING_WINDOWS * WINDOW and now - run.since >= LASTING_TIME:
            self._learn(now)
            self.run = None

    def _learn(self, now: int) -> None:
        # The newest of five windows is left out: an attack may be starting in it.
        windows, measures = self.recent(LEARNING_WINDOWS + 1)
        fresh = Baseline.learn(windows[:LEARNING_WINDOWS], measures[:LEARNING_WINDOWS])
        if self.baseline is not None and self._learned_at is not None:
            fresh = fresh.remembering(self.baseline, now - self._learned_at)
        self.baseline, self._learned_at = fresh, now
