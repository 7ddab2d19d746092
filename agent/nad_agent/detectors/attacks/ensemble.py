"""EBF and AE2 side by side: which snapshots are findings, and of what kind."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent.detectors.attacks import AE2, EBF
from nad_agent.detectors.attacks.features import FEATURES, feature_matrix
from nad_agent.detectors.attacks.manifest import Thresholds
from nad_agent.detectors.attacks.verdicts import Flagged, findings_of
from nad_agent.kinds import Kind
from nad_agent.meter.records import Records

FeatureRows = NDArray[np.float32]


class Scorer(NamedTuple):
    predict: Callable[[FeatureRows], FeatureRows]  # a probability per class, benign first
    thresholds: Thresholds


class Ensemble:
    """A snapshot is a finding if one model flags it and none vetoes it."""

    def __init__(
        self, scorers: Mapping[str, Scorer], features: Sequence[str], kinds: Sequence[Kind]
    ) -> None:
        self.scorers, self._kinds = scorers, kinds
        is_all = tuple(features) == FEATURES
        self._columns = slice(None) if is_all else [FEATURES.index(name) for name in features]

    def rows(self, snapshots: Records) -> FeatureRows:
        return np.ascontiguousarray(feature_matrix(snapshots)[:, self._columns])

    def findings(self, snapshots: Records) -> list[Flagged]:
        if not len(snapshots):
            return []
        rows, kept = self.rows(snapshots), np.arange(len(snapshots))
        answers: dict[str, FeatureRows] = {}
        # AE2 goes first: it costs far less, and its veto spares EBF most rows.
        for detector in sorted(self.scorers, key=lambda name: name == EBF):
            predict, thresholds = self.scorers[detector]
            answers[detector] = predict(rows)
            stands = 1 - answers[detector][:, 0] >= thresholds.veto
            if not stands.any():
                return []
            rows, kept = rows[stands], kept[stands]
            answers = {name: answer[stands] for name, answer in answers.items()}

        flags = {
            name: 1 - answers[name][:, 0] >= scorer.thresholds.alarm
            for name, scorer in self.scorers.items()
        }
        flagged = np.flatnonzero(np.any(list(flags.values()), axis=0))
        scores = 1 - np.mean([answer[flagged, 0] for answer in answers.values()], axis=0)
        # On sources left out of training, EBF names the kind more often rightly than AE2.
        namer = EBF if EBF in answers else AE2
        return findings_of(
            snapshots.take(kept[flagged]),
            [self._kinds[best] for best in answers[namer][flagged, 1:].argmax(axis=1)],
            scores.tolist(),
            [tuple(name for name in flags if flags[name][row]) for row in flagged],
        )
