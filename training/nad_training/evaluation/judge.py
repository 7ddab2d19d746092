"""Which incidents are true, and the totals over many captures."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nad_training.corpus.catalogue import Truth

_ROUNDING = 0.001  # manifests give start times to the millisecond


class Claim(NamedTuple):
    """An incident: the time and parties of its first alert, and the kind of its last."""

    time: float
    source: str
    destination: str
    kind: str


class Score(NamedTuple):
    core: int
    core_found: int
    core_right_kind: int
    stretch: int
    stretch_found: int
    false_incidents: int
    median_delay_s: float | None
    most_incidents_for_one_attack: int


def is_true(claim: Claim, truth: Truth) -> bool:
    """It comes after the attack began, names a party to it, and blames no victim."""
    return (
        claim.time >= truth.start - _ROUNDING
        and not truth.parties.isdisjoint((claim.source, claim.destination))
        and claim.source not in truth.victims
    )


def score(captures: Iterable[tuple[Truth, Sequence[Claim]]]) -> Score:
    counts: Counter[str] = Counter()
    delays, most = [], 0
    for truth, claims in captures:
        true = [claim for claim in claims if is_true(claim, truth)]
        counts["false"] += len(claims) - len(true)
        counts[truth.tier] += 1
        counts[f"{truth.tier} found"] += bool(true)
        if true and truth.tier == "core":
            counts["right kind"] += true[0].kind == truth.family
            most = max(most, len(true))
            if truth.start:
                delays.append(true[0].time - truth.start)
    return Score(
        counts["core"],
        counts["core found"],
        counts["right kind"],
        counts["stretch"],
        counts["stretch found"],
        counts["false"],
        round(statistics.median(delays), 1) if delays else None,
        most,
    )
