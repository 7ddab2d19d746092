"""From cases to a weighted table of feature rows."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent.detectors.attacks.context.sampler import SNAPSHOTS
from nad_agent.detectors.attacks.features import feature_matrix
from nad_agent.detectors.attacks.sizes import KINDS_WITH_FLOORS, is_large_enough, sampling_for
from nad_agent.flows.records import Records
from nad_agent.kinds import Kind
from nad_training.corpus.cases import LAB, Case, Maker
from nad_training.corpus.recording import snapshots_of
from nad_training.lab.dice import Dice
from nad_training.progress import run_jobs

UNCLEAR = -1  # the label of a snapshot that is still too small to tell
FIRST_OWN_LABEL = 1 + len(KINDS_WITH_FLOORS)
# The most from one case. A class of the user's own has no lab traffic to make up the number.
ATTACK_ROWS, OWN_CLASS_ROWS, LAB_BENIGN_ROWS, REAL_BENIGN_ROWS = 10, 400, 18, 400
# The share of the weight, by (is from the lab, is an attack).
_SHARES = {(False, False): 0.35, (True, False): 0.35, (True, True): 0.3, (False, True): 0.05}
_OWN_CLASS_SHARE = 0.06  # of each; about what a shipped kind has


class TrainingSet(NamedTuple):
    rows: NDArray[np.float32]
    labels: NDArray[np.int16]  # 0 for benign, else the kind's place plus 1
    weights: NDArray[np.float64]
    cases: NDArray[np.intp]
    sources: NDArray[np.str_]
    backgrounds: NDArray[np.str_]
    protocols: NDArray[np.str_]  # two for each row

    def where(self, kept: NDArray[np.bool_]) -> "TrainingSet":
        return TrainingSet._make(column[kept] for column in self)

    def without(self, sources: Sequence[str], protocols: Sequence[str]) -> "TrainingSet":
        is_out = np.isin(self.sources, sources) | np.isin(self.backgrounds, sources)
        return self.where(~(is_out | np.isin(self.protocols, protocols).any(axis=1)))


def build_table(makers: Iterable[Maker], kinds: Sequence[Kind], jobs: int) -> TrainingSet:
    parts = run_jobs([partial(_sample, make, kinds) for make in makers], jobs, "metering")
    numbered = [part._replace(cases=part.cases + number) for number, part in enumerate(parts)]
    table = TrainingSet._make(map(np.concatenate, zip(*numbered, strict=True)))
    is_shipped = table.labels < FIRST_OWN_LABEL
    shares = [
        (is_shipped & ((table.sources == LAB) == is_lab) & ((table.labels > 0) == is_attack), share)
        for (is_lab, is_attack), share in _SHARES.items()
    ]
    shares += [(table.labels == own, _OWN_CLASS_SHARE) for own in set(table.labels[~is_shipped])]
    for members, share in shares:
        if members.any():
            table.weights[members] *= share * len(members) / table.weights[members].sum()
    return table


def _labels(case: Case, snapshots: Records, kinds: Sequence[Kind]) -> NDArray[np.int16]:
    """Only a snapshot that is large enough for some kind is ever scored."""
    possible = [is_large_enough(snapshots, kind) for kind in kinds]
    labels = np.zeros(len(snapshots), np.int16)
    for kind, matches, least_packets in case.attacks:
        is_attack = matches(snapshots["flow"])
        if kind not in kinds:
            labels[is_attack] = UNCLEAR
            continue
        place = kinds.index(kind)
        # An attack keeps its kind as it winds down, when it is large enough only for another.
        has_grown = snapshots["destination"]["past"]["packets_out"] >= least_packets
        is_clear = np.logical_or.accumulate(is_attack & possible[place] & has_grown)
        labels[is_attack] = np.where(is_clear, place + 1, UNCLEAR)[is_attack]
    labels[~np.any(possible, axis=0)] = UNCLEAR
    return labels


def _sample(make: Maker, kinds: Sequence[Kind]) -> TrainingSet:
    """A few rows of each label. A long capture weighs little more than a short one."""
    case = make()
    snapshots = snapshots_of(case.recording, [SNAPSHOTS._replace(options=sampling_for(kinds))])
    rng, labels = Dice(case.name).many, _labels(case, snapshots, kinds)
    chosen, weights = [np.zeros(0, np.intp)], [np.zeros(0)]
    for label in np.setdiff1d(labels, UNCLEAR):
        places = np.flatnonzero(labels == label)
        if label:  # the first moments decide how soon an alert comes
            most = ATTACK_ROWS if label < FIRST_OWN_LABEL else OWN_CLASS_ROWS
            odds = 1 / (np.arange(len(places)) + 20)
        else:
            most = LAB_BENIGN_ROWS if case.source == LAB else REAL_BENIGN_ROWS
            most, odds = most // (3 if case.attacks else 1), np.ones(len(places))
        count = min(most, len(places))
        chosen.append(rng.choice(places, count, replace=False, p=odds / odds.sum()))
        weights.append(np.full(count, 1 / (count + 2) if label else count**-0.5))
    rows = np.concatenate(chosen)
    return TrainingSet(
        feature_matrix(snapshots[rows]),
        labels[rows],
        np.concatenate(weights),
        np.zeros(len(rows), np.intp),
        np.full(len(rows), case.source),
        np.full(len(rows), case.background),
        np.tile(case.protocols, (len(rows), 1)),
    )
