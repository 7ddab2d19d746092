"""From cases to a weighted table of feature rows."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent.detectors.attacks.features import feature_matrix
from nad_agent.detectors.attacks.sizes import is_large_enough
from nad_training.corpus.cases import KINDS, LAB, UNCLEAR, Case, Maker
from nad_training.lab.dice import Dice
from nad_training.progress import run_jobs

ATTACK_ROWS, LAB_BENIGN_ROWS, REAL_BENIGN_ROWS = 24, 40, 400  # the most from one case
# The share of all weight, by (is from the lab, is an attack).
_SHARES = {(False, False): 0.35, (True, False): 0.35, (True, True): 0.25, (False, True): 0.05}


class TrainingSet(NamedTuple):
    rows: NDArray[np.float32]
    labels: NDArray[np.int8]
    weights: NDArray[np.float64]
    cases: NDArray[np.intp]
    sources: NDArray[np.str_]
    backgrounds: NDArray[np.str_]

    def where(self, kept: NDArray[np.bool_]) -> "TrainingSet":
        return TrainingSet._make(column[kept] for column in self)

    def without(self, sources: Sequence[str]) -> "TrainingSet":
        return self.where(~(np.isin(self.sources, sources) | np.isin(self.backgrounds, sources)))


def build_table(makers: Iterable[Maker], jobs: int) -> TrainingSet:
    return joined(run_jobs([partial(_sampled, make) for make in makers], jobs, "metering"))


def _sampled(make: Maker) -> TrainingSet:
    return sample(make())


def sample(case: Case) -> TrainingSet:
    """A few rows of each label. A long capture weighs little more than a short one."""
    rng, labels = Dice(case.name).many, case.labels
    # Only a snapshot that is large enough for some kind is ever scored.
    is_scored = np.any([is_large_enough(case.snapshots, kind) for kind in KINDS], axis=0)
    labels = np.where(is_scored, labels, UNCLEAR).astype(np.int8)
    chosen, weights = [np.zeros(0, np.intp)], [np.zeros(0)]
    for label in np.setdiff1d(labels, UNCLEAR):
        places = np.flatnonzero(labels == label)
        if label:  # the first moments decide how soon an alert comes
            most, odds = ATTACK_ROWS, 1 / (np.arange(len(places)) + 20)
        else:
            most = LAB_BENIGN_ROWS if case.source == LAB else REAL_BENIGN_ROWS
            most, odds = most // (3 if labels.any() else 1), np.ones(len(places))
        count = min(most, len(places))
        chosen.append(rng.choice(places, count, replace=False, p=odds / odds.sum()))
        weights.append(np.full(count, 1 / (count + 2) if label else count**-0.5))
    rows = np.concatenate(chosen)
    return TrainingSet(
        feature_matrix(case.snapshots[rows]),
        labels[rows],
        np.concatenate(weights),
        np.zeros(len(rows), np.intp),
        np.full(len(rows), case.source),
        np.full(len(rows), case.background),
    )


def joined(parts: Sequence[TrainingSet]) -> TrainingSet:
    numbered = [part._replace(cases=part.cases + number) for number, part in enumerate(parts)]
    table = TrainingSet._make(map(np.concatenate, zip(*numbered, strict=True)))
    for (is_lab, is_attack), share in _SHARES.items():
        members = ((table.sources == LAB) == is_lab) & ((table.labels > 0) == is_attack)
        if members.any():
            table.weights[members] *= share * len(members) / table.weights[members].sum()
    return table
