"""The Wigner-SVD detector: connections in, confirmed changes of a server's handshake times out."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from nad_agent import SECOND
from nad_agent.detectors.latency.baseline import Baseline, PackedAddress, measure
from nad_agent.detectors.latency.diagnosis import diagnose, side_evidence
from nad_agent.detectors.latency.series_table import MAX_PROTECTED, SAMPLE, SeriesTable
from nad_agent.detectors.latency.server_watch import CONFIRMING_WINDOWS, Run, ServerWatch
from nad_agent.detectors.latency.uplink import REPORT_INTERVAL, Episodes, find_company
from nad_agent.incidents.pictures import SeriesChange
from nad_agent.meter.records import Records

CONNECTION = np.dtype(
    [
        ("time", "i8"),  # microseconds on the sensor's steady clock
        ("server", "V16"),
        ("client", "V16"),
        ("port", "u2"),
        ("syn_ack", "f8"),  # microseconds
        ("ack", "f8"),  # NaN when unseen
        ("bytes_up", "f8"),
        ("bytes_down", "f8"),
    ]
)

SWEEP_ROWS = 4096
LEAST_HOLD = 300 * SECOND
MAX_HOLD = 12 * 3600 * SECOND
EXAMINATION_COST = SECOND // 2  # of packet time
EXAMINATION_BURST = 32
EAGER_WINDOWS = 6  # a run is examined at each of its first windows, then once an interval
SHOWN_SINGULAR_VALUES = 16


@dataclass(frozen=True, slots=True, kw_only=True)
class LatencyChange:
    """A confirmed change, repeated now and then while it lasts. Times are microseconds."""

    row: int  # of the connection that decided it
    time: int
    since: int
    hold: int  # how long the incident must stay open for the next finding to join it
    server: bytes
    client: bytes  # the busiest
    port: int
    connections: int  # since the change began
    score: float
    evidence: tuple[str, ...]
    shared: bool  # many servers changed together
    view: SeriesChange


class LatencyState(msgspec.Struct, frozen=True):
    """The learned baselines, by server."""

    baselines: Annotated[dict[PackedAddress, Baseline], msgspec.Meta(max_length=MAX_PROTECTED)]


class ChangeFinder:
    """Watches each busy server's SYN to SYN/ACK times against its own baseline."""

    def __init__(self) -> None:
        self._table = SeriesTable()
        self._watches: dict[int, ServerWatch] = {}  # by slot, from a server's first full window
        self._episodes = Episodes()
        self._until_sweep = SWEEP_ROWS
        self._budget_spent_until: int | None = None

    @property
    def evicted(self) -> int:
        """Servers dropped from the table, plus connections that found no room in it."""
        return self._table.evicted + self._table.turned_away

    def observe(self, connections: Records) -> list[LatencyChange]:
        """Take CONNECTION rows in time order. How they are split into calls changes nothing."""
        changes = []
        start = 0
        while start < len(connections):
            # Evicting only at fixed row counts keeps slots still while a block is worked on.
            block = connections[start : start + self._until_sweep]
            changes += self._observe_block(block, start)
            start += len(block)
            self._until_sweep -= len(block)
            if not self._until_sweep:
                self._until_sweep = SWEEP_ROWS
                for slot in self._table.sweep(int(block["time"][-1]), list(self._baselines())):
                    self._watches.pop(slot, None)
        return changes

    def export(self) -> LatencyState:
        baselines = self._baselines()
        kept = self._table.most_recent(list(baselines))
        return LatencyState({self._table.servers[slot]: baselines[slot] for slot in kept})

    def restore(self, state: LatencyState) -> None:
        """Start again from exported baselines. On ValueError, nothing has changed."""
        try:
            baselines = msgspec.convert(msgspec.to_builtins(state), LatencyState).baselines
        except (msgspec.ValidationError, TypeError) as error:
            raise ValueError(f"invalid latency baselines: {error}") from error
        if not all(b.usual.low <= b.usual.median <= b.usual.high for b in baselines.values()):
            raise ValueError("invalid latency baselines: percentiles are out of order")
        self._table = SeriesTable()
        slots = self._table.admit(list(baselines)).tolist()
        self._watches = dict(zip(slots, map(ServerWatch, baselines.values()), strict=True))

    def _baselines(self) -> dict[int, Baseline]:
        return {slot: watch.baseline for slot, watch in self._watches.items() if watch.baseline}

    def _observe_block(self, block: Records, first_row: int) -> list[LatencyChange]:
        slots = self._table.admit(block["server"].tolist())
        samples = block[list(SAMPLE.names or ())].astype(SAMPLE)
        rows = np.flatnonzero(slots >= 0)
        slots, samples = slots[rows], samples.take(rows)
        ends, windows = self._table.completed_windows(slots, samples)
        measured = measure(windows["syn_ack"].astype(float)) if len(ends) else []

        changes = []
        stored = 0
        for end, window, measures in zip(ends.tolist(), windows, measured, strict=True):
            slot, now = int(slots[end]), int(window["time"][-1])
            watch = self._watches.get(slot) or self._watches.setdefault(slot, ServerWatch())
            run = watch.add(window, measures, now)
            if run and self._is_due(slot, run, now) and self._spend_budget(now):
                # The other servers are polled as they stood at this row, and no later.
                self._table.store(slots[stored:end], samples[stored:end])
                stored = end
                if change := self._examine(slot, run, first_row + int(rows[end]), now):
                    changes.append(change)
        self._table.store(slots[stored:], samples[stored:])
        return changes

    def _is_due(self, slot: int, run: Run, now: int) -> bool:
        if run.episode and not run.episode.may_report(self._table.servers[slot], run, now):
            return False
        eager = run.episode is None and run.streak <= EAGER_WINDOWS
        return eager or run.examined is None or now - run.examined >= REPORT_INTERVAL

    def _spend_budget(self, now: int) -> bool:
        spent_until = now if self._budget_spent_until is None else self._budget_spent_until
        if spent_until - now >= EXAMINATION_BURST * EXAMINATION_COST:
            return False
        self._budget_spent_until = max(spent_until, now) + EXAMINATION_COST
        return True

    def _examine(self, slot: int, run: Run, row: int, now: int) -> LatencyChange | None:
        server, run.examined = self._table.servers[slot], now
        windows, measures = self._watches[slot].recent(CONFIRMING_WINDOWS)
        diagnosis = diagnose(run.baseline, windows, measures)
        if diagnosis is None:
            return None
        company = find_company(self._table, self._watches, slot, run)
        episode = run.episode = run.episode or self._episodes.place(server, run, company, now)
        episode.crowded |= company.is_crowd
        if not episode.may_report(server, run, now):
            return None
        hold = min(LEAST_HOLD + now - int(windows["time"][0, 0]), MAX_HOLD)
        episode.reported, episode.open_until = now, max(episode.open_until, now + hold)

        evidence = [*diagnosis.evidence, *side_evidence(run.before, windows[-1])]
        others = f"{company.changed} of {company.heard} other servers changed too"
        if company.is_crowd:
            evidence.insert(0, f"{others}, which points to the uplink")
        elif company.straying:
            evidence.append(others)
        shown = np.concatenate([run.before["syn_ack"], windows["syn_ack"][-1]]).astype(float)
        usual_signature, _ = run.baseline.signature()
        return LatencyChange(
            row=row,
            time=now,
            since=run.since,
            hold=episode.open_until - now,
            server=server,
            client=Counter(windows["client"][-1].tolist()).most_common(1)[0][0],
            port=Counter(windows["port"][-1].tolist()).most_common(1)[0][0],
            connections=run.connections,
            score=diagnosis.score,
            evidence=tuple(evidence),
            shared=episode.owner is None,
            view=SeriesChange(
                name="SYN to SYN/ACK time",
                unit="ms",
                values=tuple((shown / 1000).tolist()),
                change_index=len(run.before),
                singular_values=tuple(diagnosis.signature[:SHOWN_SINGULAR_VALUES].tolist()),
                baseline_singular_values=tuple(usual_signature[:SHOWN_SINGULAR_VALUES].tolist()),
            ),
        )
