"""How the models do on networks that they never saw, without touching the `test` split."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from nad_agent.detectors.attacks.manifest import Thresholds
from nad_agent.settings import SensorSettings
from nad_training.corpus.catalogue import Entry
from nad_training.corpus.rows import TrainingSet
from nad_training.evaluation.trials import (
    ALL,
    Outcomes,
    contenders,
    mistakes,
    replay_all,
    tabulate,
)
from nad_training.results import Results
from nad_training.shipped.training import Effort, fit, write

FOLDS = 3
CANDIDATES = [Thresholds(alarm, veto) for alarm in (0.9, 0.99) for veto in (0.3, 0.9)]


def source_folds(entries: Sequence[Entry]) -> list[list[str]]:
    """Sources dealt out in turn, those with attacks and those without, largest first."""
    sizes = Counter(entry.source for entry in entries)
    hostile = {entry.source for entry in entries if entry.truth.tier == "core"}
    ordered = sorted(sizes, key=lambda source: (source in hostile, -sizes[source], source))
    return [ordered[start::FOLDS] for start in range(min(FOLDS, len(ordered)))]


def validate(
    table: TrainingSet, entries: Sequence[Entry], effort: Effort, results: Results
) -> None:
    outcomes: dict[str, Outcomes] = {}
    for fold in source_folds(entries):
        models = fit(table.without(fold), effort)
        with TemporaryDirectory() as scratch:
            write(models, table, Path(scratch))
            settings = contenders(Path(scratch))
            for thresholds in CANDIDATES:
                name = f"alarm {thresholds.alarm}, veto {thresholds.veto}"
                (folder := Path(scratch, name)).mkdir()
                write(models, table, folder, thresholds)
                settings[name] = SensorSettings(models=folder)
            unseen = [entry for entry in entries if entry.source in fold]
            for name, captures in replay_all(unseen, settings, effort.jobs).items():
                outcomes.setdefault(name, []).extend(captures)
    scores = tabulate(outcomes, "Sources left out of training", results)
    results.table("Mistakes", ("capture", "mistake"), mistakes(outcomes[ALL]))
    results.metrics["validation"] = {name: score._asdict() for name, score in scores.items()}
