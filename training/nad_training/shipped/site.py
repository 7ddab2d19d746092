"""A site's unlabelled captures as feature rows, less the attacks that EBF confirms in them."""

from collections.abc import Iterator, Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent import SECOND
from nad_agent.capture.files import CaptureSet, is_stream
from nad_agent.capture.frames import Frames
from nad_agent.detectors.attacks import EBF
from nad_agent.detectors.attacks.ensemble import FeatureRows
from nad_agent.detectors.attacks.features import FEATURES, feature_matrix
from nad_agent.detectors.attacks.verdicts import parties
from nad_agent.errors import UsageError
from nad_agent.incidents.alert import Alert
from nad_agent.kinds import Party, kind_named
from nad_agent.meter.records import Records, as_number
from nad_agent.settings import SensorSettings
from nad_training.corpus.recording import take_snapshots
from nad_training.evaluation.trials import incidents_in

MAX_ROWS = 100_000  # of all captures together; more are thinned evenly
BLOCKS = 25  # of each capture; every fifth is set aside
MARGIN = 120 * SECOND  # around an incident, for the flows before and after its findings


class SiteSample(NamedTuple):
    rows: FeatureRows
    set_aside: FeatureRows
    incidents: list[tuple[Path, Alert]]


def read_site(captures: Sequence[Path], models: Path) -> SiteSample:
    """Each capture is metered alone."""
    kept, set_aside, incidents = [], [], []
    for path in captures:
        if is_stream(str(path)):
            raise UsageError(f"{path}: adapt reads each capture twice, so it needs a file")
        found = incidents_in(_batches(path), SensorSettings((EBF,), models))
        alerts = [incident[-1] for incident in found]
        incidents += [(path, alert) for alert in alerts]
        sample = _Sample(alerts, MAX_ROWS // len(captures))
        take_snapshots(_batches(path), sample.add)
        rows = sample.rows()
        # Whole stretches of time are set aside, as neighbouring snapshots are nearly the same.
        is_aside = np.arange(len(rows)) * BLOCKS // max(1, len(rows)) % 5 == 4
        kept.append(rows[~is_aside])
        set_aside.append(rows[is_aside])
    return SiteSample(np.concatenate(kept), np.concatenate(set_aside), incidents)


def _batches(path: Path) -> Iterator[Frames]:
    files = CaptureSet([str(path)])
    yield from files.batches()
    if files.faults:
        raise files.faults[0]


class _Sample:
    def __init__(self, incidents: Sequence[Alert], most: int) -> None:
        self._incidents, self._most = incidents, max(most, 1000)
        self._parts = [np.zeros((0, len(FEATURES)), np.float32)]
        self._stride = 1

    def add(self, snapshots: Records) -> None:
        is_honest = ~_in_incidents(snapshots["flow"], self._incidents)
        self._parts.append(feature_matrix(snapshots)[is_honest][:: self._stride].copy())
        if sum(map(len, self._parts)) > self._most:
            self._parts, self._stride = [self.rows()[::2].copy()], 2 * self._stride

    def rows(self) -> FeatureRows:
        return np.concatenate(self._parts)


def _in_incidents(flows: Records, incidents: Sequence[Alert]) -> NDArray[np.bool_]:
    """All that a scanner or guesser did, and all that a flood's victim saw, at the time."""
    source, destination = parties(flows)
    time, involved = flows["row"]["stamp"], np.zeros(len(flows), bool)
    for alert in incidents:
        is_about_source = kind_named(alert.kind).groups_by is Party.SOURCE
        address = ip_address(alert.src_ip if is_about_source else alert.dest_ip)
        host = np.void(as_number(address).to_bytes(16))
        is_then = (alert.first_seen - MARGIN <= time) & (time <= alert.last_seen + MARGIN)
        involved |= is_then & ((source == host) | (destination == host))
    return involved
