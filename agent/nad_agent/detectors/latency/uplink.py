"""Servers that change together are one event, most likely on the uplink."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nad_agent import SECOND
from nad_agent.detectors.latency.baseline import LEAST_SLOWDOWN, Symptom
from nad_agent.detectors.latency.series_table import WINDOW, SeriesTable
from nad_agent.detectors.latency.server_watch import CONFIRMING_WINDOWS, Run, ServerWatch

SAME_ONSET = 60 * SECOND
REPORT_INTERVAL = 60 * SECOND
LEAST_SHARED_TIME = 120 * SECOND  # a speed test or an upload fills the uplink's queue for less
LEAST_EARLIER_SAMPLES = 3
LEAST_FIRM_SAMPLES = 16
MAX_EPISODES = 64


class Company(NamedTuple):
    """The other servers that were heard from during one server's change."""

    heard: int
    changed: int
    firm: int  # of those changed, the ones with too many connections for chance
    straying: int  # of those, the ones that a whole window shows to have changed

    @property
    def is_crowd(self) -> bool:
        return self.straying >= 2 or (self.changed >= 2 and 3 * self.changed >= self.heard)

    @property
    def allows_common_cause(self) -> bool:
        """Enough to tie two changes that began together. True when nobody else was heard."""
        return 3 * self.changed >= self.heard or (self.firm >= 2 and self.straying > 0)


def find_company(
    table: SeriesTable, watches: dict[int, ServerWatch], slot: int, run: Run
) -> Company:
    """Majority the other servers about the time of the last windows of `run`, which is on `slot`.

    Single connections count, so that the busiest server need not wait for the others' windows.
    """
    windows, measures = watches[slot].recent(CONFIRMING_WINDOWS)
    start = max(run.since, int(windows["time"][0, 0]))
    delay = measures[-1].high - run.baseline.usual.high
    others = np.flatnonzero((table.counts > 0) & (table.last_seen() >= start))
    others = others[others != slot]
    times = table.rings["syn_ack"][others]
    filled = np.arange(WINDOW) < table.counts[others, None]
    during = filled & (table.rings["time"][others] >= start)

    # Each is compared with its baseline, and with the upper quartile of its earlier times.
    before = filled & (table.rings["time"][others] < run.since)
    earlier = before.sum(axis=1)
    ordered = np.sort(np.where(before, times, np.inf))
    usual = ordered[np.arange(len(others)), 3 * earlier // 4]
    usual[earlier < LEAST_EARLIER_SAMPLES] = np.nan
    straying = np.zeros(len(others), bool)
    for index, watch in enumerate(map(watches.get, others.tolist())):
        if watch and watch.baseline:
            usual[index] = np.fmax(usual[index], watch.baseline.usual.high)
            if watch.run and not watch.run.is_dismissed:
                straying[index] = _began_together(watch.run, run)

    if run.baseline.symptoms(measures[-1]) is Symptom.PERIODIC:
        heard, changed = during.all(axis=1), straying  # a few connections show no rhythm
    else:
        late = during & (times > usual[:, None] + max(LEAST_SLOWDOWN, delay / 4))
        heard, changed = ~np.isnan(usual), straying | (3 * late.sum(axis=1) >= during.sum(axis=1))
    firm = straying | (changed & (during.sum(axis=1) >= LEAST_FIRM_SAMPLES))
    return Company(*(int(servers.sum()) for servers in (heard | changed, changed, firm, straying)))


@dataclass(slots=True, eq=False)
class Episode:
    """The changes that make one incident."""

    since: int
    doubt: int
    owner: bytes | None  # the server that reports; None if they all do, as shared
    crowded: bool  # an owned episode turns crowded when others follow its owner
    reported: int | None = None
    open_until: int = 0

    def is_open(self, now: int) -> bool:
        return self.reported is not None and now <= self.open_until

    def may_report(self, server: bytes, run: Run, now: int) -> bool:
        if self.owner not in (None, server):
            return False
        if self.reported is None:
            return self.owner is not None or now - run.since >= LEAST_SHARED_TIME
        # Once its incident has ended, another finding would start a second one.
        return self.reported + REPORT_INTERVAL <= now <= self.open_until


class Episodes:
    """Recent episodes. A seldom used server may confirm its part in one hours after the rest."""

    def __init__(self) -> None:
        self._recent: deque[Episode] = deque(maxlen=MAX_EPISODES)

    def place(self, server: bytes, run: Run, company: Company, now: int) -> Episode:
        """The episode that a newly confirmed change belongs to."""
        for episode in self._recent:
            if _began_together(episode, run) and (episode.crowded or company.allows_common_cause):
                episode.crowded |= server != episode.owner
                return episode
            if episode.is_open(now) and episode.crowded and company.is_crowd:
                return episode
        owner = None if company.is_crowd else server
        self._recent.appendleft(Episode(run.since, run.doubt, owner, company.is_crowd))
        return self._recent[0]


def _began_together(one: Run | Episode, other: Run) -> bool:
    return abs(one.since - other.since) <= SAME_ONSET + max(one.doubt, other.doubt)
