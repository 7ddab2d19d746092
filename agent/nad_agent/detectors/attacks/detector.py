"""Scores snapshots with the models."""

from nad_agent.detectors.attacks import AE2, EBF, MODELS
from nad_agent.detectors.attacks.grouping import group_attack
from nad_agent.detectors.attacks.models import load_ensemble
from nad_agent.detectors.attacks.verdicts import Flagged
from nad_agent.detectors.protocol import Detector
from nad_agent.incidents.tracker import Placement, Tracker
from nad_agent.meter.streams import SNAPSHOTS, Batch
from nad_agent.settings import SensorSettings


class AttackDetector(Detector):
    streams = (SNAPSHOTS,)

    def configure(self, settings: SensorSettings) -> None:
        chosen = settings.detectors
        names = [name for name in (EBF, AE2) if chosen is None or name in chosen]
        self._ensemble = load_ensemble(settings.models or MODELS, names)

    def observe(self, batch: Batch) -> list[Flagged]:
        return self._ensemble.findings(batch.of(SNAPSHOTS))

    def group(self, finding: Flagged, tracker: Tracker) -> Placement | None:
        return group_attack(finding, tracker)
