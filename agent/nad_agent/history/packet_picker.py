"""Picks each incident's packets from the recent frames, with its alert's own filter."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from nad_agent import MINUTE, SECOND
from nad_agent.capture.frames import Frames
from nad_agent.errors import NadError
from nad_agent.flows.streams import Batch
from nad_agent.history.packets import SavedFrame, pack_frames
from nad_agent.history.rows import table_row
from nad_agent.history.writer import Writer
from nad_agent.incidents.alert import Alert, Phase
from nad_agent.streams.recent_frames import RECENT_FRAMES, FrameKeeper, RecentFrames

if TYPE_CHECKING:
    from nad_agent.capture.bpf import FrameFilter

BEFORE_START = 256  # half from the incident's beginning, half just before the alert
AFTER_START = 256
AT_LATER_ALERT = 64
MAX_PACKETS = 1000
MAX_COLLECTING = 16  # incidents; each costs a run of its filter for every frame that is kept
COLLECTING_TIME = 10 * MINUTE

_BEGINNING = -1, 0


@dataclass
class _Sample:
    alert: Alert
    cursor: tuple[int, int] = _BEGINNING  # `RecentFrames`' turn and count when it last looked
    saved: int = 0
    latest: int = -1  # the time of the last that was saved
    parts: int = 0  # that are complete in the history
    wanted: int = 0
    part: list[SavedFrame] = field(default_factory=list)
    is_written: bool = True


class PacketSampler:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.keeper, self._recent = FrameKeeper(RECENT_FRAMES), RecentFrames()
        self.stream = RECENT_FRAMES._replace(reader=lambda *_: self.keeper)
        self._alerts: list[Alert] = []  # that wait for their batch's frames
        self._samples: dict[str, _Sample] = {}
        self._collecting: dict[str, _Sample] = {}

    def on_alert(self, alert: Alert) -> None:
        self._alerts.append(alert)

    def observe(self, batch: Batch) -> None:
        self._recent.follow(batch)
        self._follow_alerts()
        for sample in list(self._collecting.values()):
            self._collect(sample)
            if not sample.wanted or batch.now + batch.epoch - sample.alert.time > COLLECTING_TIME:
                self._stop_collecting(sample)

    def write(self) -> None:
        self._follow_alerts()
        for sample in self._collecting.values():
            self._write(sample)

    def _follow_alerts(self) -> None:
        alerts, self._alerts = self._alerts, []
        for alert in alerts:
            self._follow(alert)

    def _follow(self, alert: Alert) -> None:
        """The recent frames reach past the alert, to the end of its batch."""
        name = alert.incident_id
        if alert.phase is Phase.START:
            self._samples[name] = _Sample(alert)
        if not (sample := self._samples.get(name)):
            return
        if name in self._collecting:
            self._collect(sample)
        self._stop_collecting(sample)
        sample.alert, sample.cursor = alert, _BEGINNING
        matches = self._new_matches(sample)
        times = np.concatenate([frames.index["time"] for frames in matches])
        new = np.flatnonzero(times > sample.latest)
        before, after = new[times[new] <= alert.time], new[times[new] > alert.time]
        if alert.phase is Phase.START:
            within = before[times[before] >= alert.first_seen - SECOND]
            before = np.union1d(within[: BEFORE_START // 2], before[-BEFORE_START // 2 :])
            sample.wanted = len(before) + AFTER_START
        else:
            before = before[times[before] <= alert.last_seen + SECOND][-AT_LATER_ALERT:]
            room = MAX_PACKETS - sample.saved - AT_LATER_ALERT
            sample.wanted = len(before) if alert.phase is Phase.END else min(AT_LATER_ALERT, room)
        self._keep(sample, matches, np.concatenate([before, after]))
        if alert.phase is Phase.END:
            del self._samples[name]
        elif sample.wanted:
            self._collecting[name] = sample
        self._write(sample)
        if len(self._collecting) > MAX_COLLECTING:
            self._stop_collecting(next(iter(self._collecting.values())))

    def _collect(self, sample: _Sample) -> None:
        matches = self._new_matches(sample)
        self._keep(sample, matches, np.arange(sum(len(frames.index) for frames in matches)))

    def _stop_collecting(self, sample: _Sample) -> None:
        self._collecting.pop(sample.alert.incident_id, None)
        self._write(sample)
        sample.parts += bool(sample.part)
        sample.part = []

    def _new_matches(self, sample: _Sample) -> list[Frames]:
        new = self._recent.since(*sample.cursor)
        sample.cursor = self._recent.turn, self._recent.count
        try:
            return [_compiled(sample.alert.filter).apply(frames) for frames in new]
        except NadError:  # the filter does not suit this link type, or there is no libpcap
            return [frames._replace(index=frames.index[:0]) for frames in new]

    def _keep(self, sample: _Sample, matches: list[Frames], places: NDArray[np.intp]) -> None:
        """`places` count through all of the matches."""
        places = places[: max(sample.wanted, 0)]
        sample.wanted = max(sample.wanted, 0) - len(places)
        sample.saved += len(places)
        sample.is_written &= not len(places)
        for frames in matches:
            chosen = frames.index[places[(places >= 0) & (places < len(frames.index))]]
            places = places - len(frames.index)
            sample.part += [
                SavedFrame(time, link, wire, _headers(frames, at, length, sample.alert.domains))
                for time, at, length, wire, link, _ in chosen.tolist()
            ]
        if sample.part:
            sample.latest = sample.part[-1].time

    def _write(self, sample: _Sample) -> None:
        if not sample.is_written:
            key = sample.alert.incident_id, sample.parts
            row = table_row("packets", key, *key, pack_frames(sample.part))
            self._writer.put(row, is_sample=True)
            sample.is_written = True


@lru_cache(2 * MAX_COLLECTING)
def _compiled(expression: str) -> "FrameFilter":
    from nad_agent.capture.bpf import FrameFilter

    return FrameFilter(expression)


def _headers(frames: Frames, start: int, length: int, domains: Collection[str]) -> bytes:
    """With the DNS question, if that is the incident's evidence."""
    end = start + length
    headers = bytes(frames.data[start:end])
    size = int.from_bytes(frames.data[end : end + 2])
    if not (size and domains):
        return headers
    question, at, name = bytes(frames.data[end + 2 : end + 2 + size]), 0, b""
    while at < size and 0 < question[at] < 64:
        name += b"." + question[at + 1 : at + 1 + question[at]].replace(b".", b" ")
        at += 1 + question[at]
    suffixes = tuple(f".{domain}".lower().encode(errors="replace") for domain in domains)
    is_evidence = question[at : at + 1] == b"\0" and name.lower().endswith(suffixes)
    return headers + question[: at + 5] if is_evidence else headers
