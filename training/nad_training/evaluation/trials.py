"""Replays labelled captures through the agent's own sensor, and tabulates the result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from nad_agent import SECOND
from nad_agent.capture.files import CaptureFile
from nad_agent.capture.frames import Frames
from nad_agent.detectors import detector_names
from nad_agent.incidents.alert import Alert
from nad_agent.meter.records import Records
from nad_agent.sensor import Sensor
from nad_agent.settings import SensorSettings
from nad_training.corpus.catalogue import Entry
from nad_training.evaluation.judge import Claim, Score, is_true, score
from nad_training.evaluation.rate_rule import RateRule
from nad_training.progress import run_jobs
from nad_training.results import Printout

ALL, RATE_RULE = "all three", "rate rule"
Outcomes = list[tuple[Entry, list[Claim]]]


def contenders(models: Path) -> dict[str, SensorSettings | None]:
    """Each detector alone, all together, and the rate rule, which has no settings."""
    alone = {name: SensorSettings((name,), models) for name in detector_names()}
    return {**alone, ALL: SensorSettings(models=models), RATE_RULE: None}


def replay_all(
    entries: Sequence[Entry], settings: Mapping[str, SensorSettings | None], jobs: int
) -> dict[str, Outcomes]:
    """Each capture runs alone, with no saved state."""
    work = [partial(_claims, entry.path, each) for each in settings.values() for entry in entries]
    claims = iter(run_jobs(work, jobs, "replaying"))
    return {name: [(entry, next(claims)) for entry in entries] for name in settings}


def incidents_in(
    batches: Iterable[Frames],
    settings: SensorSettings,
    on_flows: Callable[[Records], None] | None = None,
) -> list[list[Alert]]:
    """The alerts of each incident."""
    incidents: dict[str, list[Alert]] = {}
    sensor = Sensor(
        settings, lambda alert: incidents.setdefault(alert.incident_id, []).append(alert), on_flows
    )
    for frames in batches:
        sensor.feed(frames, flush=False)
    sensor.finish()
    return list(incidents.values())


def tabulate(outcomes: Mapping[str, Outcomes], title: str, results: Printout) -> dict[str, Score]:
    scores = {
        name: score((entry.truth, claims) for entry, claims in captures)
        for name, captures in outcomes.items()
    }
    header = ("", "core found", "right kind", "false", "median delay", "most for one", "stretch")
    rows = [
        (
            name,
            f"{s.core_found} of {s.core}",
            None if name == RATE_RULE else s.core_right_kind,
            s.false_incidents,
            None if s.median_delay_s is None else f"{s.median_delay_s} s",
            s.most_incidents_for_one_attack,
            f"{s.stretch_found} of {s.stretch}",
        )
        for name, s in scores.items()
    ]
    results.table(title, header, rows)
    return scores


def mistakes(captures: Outcomes) -> list[tuple[str, str]]:
    """Each false incident and missed core attack, by capture."""
    found = []
    for entry, claims in captures:
        name = f"{entry.source}/{entry.path.name}"
        false = [claim for claim in claims if not is_true(claim, entry.truth)]
        found += [(name, f"false {c.kind}, {c.source} to {c.destination}") for c in false]
        if entry.truth.tier == "core" and len(false) == len(claims):
            found.append((name, f"missed {entry.truth.family}"))
    return found


def _claims(path: Path, settings: SensorSettings | None) -> list[Claim]:
    batches = CaptureFile(str(path)).batches()
    if settings is None:
        rule = RateRule()
        incidents_in(batches, SensorSettings(detectors=()), rule.note)
        return rule.claims()
    return [
        Claim(alerts[0].time / SECOND, alerts[0].src_ip, alerts[0].dest_ip, alerts[-1].kind)
        for alerts in incidents_in(batches, settings)
    ]
