"""Which incidents are true, and the totals over many captures."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nad_training.corpus.catalogue import Truth

_ROUNDING = 0.001  # manifests give start times to the millisecond
_LATEST = 3600  # seconds after an attack on a background's device, within which an alert is true
LEADS_READ = 3
# A device that joins a botnet may be reported for any of the things that it then does.
_KINDS_OF_FAMILY = {"botnet": ("anomaly", "beacon", "scan"), "beacon": ("anomaly", "beacon")}


class Claim(NamedTuple):
    """An incident: the time and parties of its first alert, and the kind of its last."""

    time: float
    source: str
    destination: str
    kind: str
    mac: str | None = None
    is_lead: bool = False  # one of the first few leads, and no incident


class Score(NamedTuple):
    core: int
    core_found: int
    core_right_kind: int
    stretch: int
    stretch_found: int
    false_incidents: int
    median_delay_s: float | None
    most_incidents_for_one_attack: int
    lead: int = 0
    lead_found: int = 0


class Verdict(NamedTuple):
    true: list[Claim]  # incidents first
    false: list[Claim]
    is_right_kind: bool


def is_true(claim: Claim, truth: Truth) -> bool:
    """It follows the attack's start, names a party if any is listed, and blames no victim."""
    ends = claim.source, claim.destination
    if claim.is_lead:
        return truth.tier == "lead" and truth.parties.issuperset(ends)
    if claim.time < truth.start - _ROUNDING:
        return False
    if truth.infected:
        return claim.source == truth.infected and claim.time <= truth.end + _LATEST
    if truth.attacker_mac:
        return claim.mac == truth.attacker_mac
    is_party = not truth.parties.isdisjoint(ends) if truth.parties else bool(truth.family)
    return is_party and claim.source not in truth.victims


def judge(truth: Truth, claims: Sequence[Claim]) -> Verdict:
    """A background's false incidents count in its own row, and a lead is never false."""
    counted = [claim for claim in claims if claim.is_lead or claim.kind not in truth.tolerated]
    true = [claim for claim in counted if is_true(claim, truth)]
    false = [claim for claim in counted if not (claim in true or claim.is_lead or truth.infected)]
    kinds = _KINDS_OF_FAMILY.get(truth.family, (truth.family,))
    return Verdict(true, false, bool(true) and true[0].kind in kinds)


def score(captures: Iterable[tuple[Truth, Sequence[Claim]]]) -> Score:
    counts: Counter[str] = Counter()
    delays, most = [], 0
    for truth, claims in captures:
        true, false, is_right_kind = judge(truth, claims)
        counts["false"] += len(false)
        counts[truth.tier] += 1
        counts[f"{truth.tier} found"] += bool(true)
        if true and truth.tier == "core":
            counts["right kind"] += is_right_kind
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
        counts["lead"],
        counts["lead found"],
    )
