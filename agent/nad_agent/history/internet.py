"""What the history keeps of the line: its outages, its round trips, and when it was watched."""

import numpy as np

from nad_agent import MINUTE
from nad_agent.flows.streams import Batch
from nad_agent.history.rows import table_row
from nad_agent.history.writer import Writer
from nad_agent.incidents.site import Site
from nad_agent.streams.handshakes import HANDSHAKES

STEP = 5 * MINUTE
MOST_TIMES = 4096  # held for a step; beyond it, ever fewer handshakes are taken


class InternetRecorder:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._now = 0
        self._outage_changes = 0
        self._watched_before: int | None = None  # this run
        self._spans_written: set[tuple[int, int]] = set()
        self._start = self._count = 0  # of the step, from its first handshake
        self._stride, self._times = 1, list[float]()

    def has_news(self, site: Site) -> bool:
        return site.uplink.changes != self._outage_changes

    def observe(self, batch: Batch, site: Site) -> None:
        self._now = batch.now
        if self._watched_before is None:
            self._watched_before = site.watched.total(0)
        if self.has_news(site):
            self._write_outages(site)
        handshakes = batch.of(HANDSHAKES)
        if not len(handshakes):
            return
        is_home = site.home.holds_each
        is_outward = is_home(handshakes["client"]) & ~is_home(handshakes["server"])
        times = handshakes["time"][is_outward] + batch.epoch
        delays = handshakes["syn_ack"][is_outward]
        starts = np.flatnonzero(np.diff(times // STEP, prepend=-1)).tolist()
        for first, after in zip(starts, [*starts[1:], len(times)], strict=False):
            if times[first] // STEP != self._start // STEP:
                self._write_round_trips()
                self._start, self._count, self._stride, self._times = int(times[first]), 0, 1, []
            skipped = -self._count % self._stride
            self._times += delays[first + skipped : after : self._stride].tolist()
            self._count += after - first
            while len(self._times) > MOST_TIMES:
                self._stride, self._times = 2 * self._stride, self._times[::2]

    def write(self, site: Site) -> None:
        self._write_round_trips()
        self._write_outages(site)
        before = self._watched_before or 0
        spans = {(it.start, it.end) for it in site.watched.spans if it.total_before >= before}
        for start, end in spans - self._spans_written:
            self._writer.put(table_row("watched", start, start, end))
        self._spans_written = spans

    def _write_outages(self, site: Site) -> None:
        self._outage_changes = site.uplink.changes
        for outage in site.uplink.outages(self._now):
            self._writer.put(table_row("outages", (outage.start, outage.what), *outage))

    def _write_round_trips(self) -> None:
        """A row is named by its first handshake's time, so two runs can share a step."""
        if self._times:
            times = sorted(self._times)
            median, high = (round(times[len(times) * tenths // 10]) for tenths in (5, 9))
            values = self._start, self._count, median, high
            self._writer.put(table_row("round_trips", self._start, *values))
