"""How the models do on networks that they never saw, without touching the `test` split."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from nad_agent.detectors.attacks import AE2, EBF
from nad_agent.settings import SensorSettings
from nad_training.corpus.cases import kinds_to_learn
from nad_training.corpus.catalogue import Entry
from nad_training.corpus.rows import TrainingSet
from nad_training.evaluation.trials import (
    Outcomes,
    mistakes,
    replay_all,
    tabulate,
)
from nad_training.results import Results
from nad_training.shipped.training import THRESHOLDS, Effort, fit, write

FOLDS = 3
BOTH = "both"
OTHER_ALARMS = (0.8, 0.95)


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
        models = fit(table.without(fold), kinds_to_learn(entries), effort)
        with TemporaryDirectory(dir=results.folder) as scratch:  # where a cluster sees it too
            write(models, table, Path(scratch))
            settings = {
                name: SensorSettings(detectors, Path(scratch))
                for name, detectors in {EBF: (EBF,), AE2: (AE2,), BOTH: (EBF, AE2)}.items()
            }
            for alarm in OTHER_ALARMS:
                name = f"{BOTH}, alarm {alarm}"
                (folder := Path(scratch, name)).mkdir()
                write(models, table, folder, replace(THRESHOLDS, alarm=alarm))
                settings[name] = SensorSettings((EBF, AE2), folder)
            unseen = [entry for entry in entries if entry.source in fold]
            for name, captures in replay_all(unseen, settings, effort.jobs).items():
                outcomes.setdefault(name, []).extend(captures)
    scores = tabulate(outcomes, "Sources left out of training", results)
    results.table("Mistakes", ("capture", "mistake"), mistakes(outcomes[BOTH]))
    results.metrics["validation"] = {name: score._asdict() for name, score in scores.items()}
