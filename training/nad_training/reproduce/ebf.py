"""Indrasiri et al.: EBF and eight baselines on UNSW-NB15 and IoTID20, alone and joined.

Every experiment runs twice. The paper's figures need the *leaking* columns, which are identifiers
and the attack's category. The *clean* run leaves them out and changes nothing else.
"""

import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from nad_agent.errors import NadError
from nad_training.ebf.estimator import ExtraBoostingForest
from nad_training.ebf.projection import Projection
from nad_training.progress import run_jobs
from nad_training.reproduce import ebf_report as report
from nad_training.reproduce.data import read_tables
from nad_training.reproduce.ebf_report import Task
from nad_training.results import Results
from nad_training.scores import overall_scores
from nad_training.tables.columns import Choice
from nad_training.tables.dataset import held_out_fifth, load_dataset
from nad_training.tables.encoding import Encoder

COMPONENTS = 30
_STACKING_FOLDS = 3


@dataclass(frozen=True)
class Plan:
    folds: int
    trees: int
    cv_rows: int
    seed: int
    jobs: int


@dataclass(frozen=True)
class _Data:
    features: pd.DataFrame
    attack: NDArray[np.int_]
    leaking: list[str]


@dataclass(frozen=True)
class _Split:
    """Row numbers in one data set."""

    training: NDArray[np.intp]
    test: NDArray[np.intp]


def reproduce(data: Path, results: Results, plan: Plan) -> None:
    unsw = _load(data, "unsw-nb15", "label", "0", results)
    iot = _load(data, "iotid20", "Target", "Normal", results)
    sets_of = {Task.UNSW: [unsw], Task.IOT: [iot], Task.TWO: [unsw, iot], Task.FOUR: [unsw, iot]}
    work = [
        partial(_run, task, columns, fold, list(zip(sets, splits, strict=True)), plan)
        for task, sets in sets_of.items()
        for columns in report.COLUMNS
        for fold, splits in enumerate(zip(*(_splits(one, plan) for one in sets), strict=True))
    ]
    runs = pd.DataFrame([row for rows in run_jobs(work, plan.jobs, "splits") for row in rows])
    results.metrics |= {"folds": plan.folds, "trees": plan.trees, "cv_rows": plan.cv_rows}
    report.held_out(runs[runs["fold"] == 0], results)
    report.cross_validation(runs[runs["fold"] > 0], results)


def _load(data: Path, name: str, label: str, normal: str, results: Results) -> _Data:
    tables = read_tables(data, name)
    if tables[0].find(label) is None and tables[0].find("Cat"):
        label = "Cat"  # its name in the full IoTID20
    clean = load_dataset(tables, Choice(label))
    if normal not in clean.labels:
        raise NadError(f"{data / name}: no row has {label} = {normal}")
    if clean.features.shape[1] < COMPONENTS:
        raise NadError(f"{data / name}: too few columns for {COMPONENTS} principal components")
    features = load_dataset(tables, Choice(label, keep=("*",))).features
    if len(set(clean.labels)) > 2:
        features[label] = clean.labels  # the category, from which "attack or not" is derived
    for column in features.select_dtypes(exclude="number").columns:
        # One code for each value keeps the paper's count of columns.
        features[column] = pd.factorize(features[column], sort=True)[0].astype(float)
    leaking = [column for column in features.columns if column not in clean.features]
    results.metrics.setdefault("data", {})[name] = {"rows": len(features), "leaking": leaking}
    results.say(f"{name}: {len(features):,} rows. Leaking columns: {', '.join(leaking)}.")
    return _Data(features, (clean.labels != normal).astype(int), leaking)


def _splits(data: _Data, plan: Plan) -> list[_Split]:
    """The 80/20 split of all rows, then the folds of a sample."""
    held_out = held_out_fifth(data.attack, plan.seed)
    sample = np.random.default_rng(plan.seed).permutation(len(held_out))[: plan.cv_rows]
    if np.bincount(data.attack[sample], minlength=2).min() < max(plan.folds, COMPONENTS):
        raise NadError(f"too few normal or attack rows for {plan.folds} folds")
    folds = StratifiedKFold(plan.folds).split(sample, data.attack[sample])
    return [
        _Split(np.flatnonzero(~held_out), np.flatnonzero(held_out)),
        *(_Split(sample[training], sample[test]) for training, test in folds),
    ]


def _run(
    task: Task, columns: str, fold: int, parts: list[tuple[_Data, _Split]], plan: Plan
) -> list[dict[str, Any]]:
    with threadpool_limits(1):
        blocks = []
        for number, (data, split) in enumerate(parts):
            features = data.features.drop(columns=data.leaking if columns == "clean" else [])
            x = _matrix(features, split.training, project=len(parts) > 1)
            y = data.attack + (2 * number if task is Task.FOUR else 0)
            blocks.append((x[split.training], y[split.training], x[split.test], y[split.test]))
        x, y, test_x, test_y = (np.concatenate(block) for block in zip(*blocks, strict=True))
        predictions = _predictions(x, y, test_x, plan)
    common = {"task": str(task), "columns": columns, "fold": fold}
    return [
        common
        | {"model": model}
        | overall_scores(test_y, predicted)
        | {"rows": len(test_y), "wrong": int((predicted != test_y).sum())}
        for model, predicted in predictions.items()
    ]


def _matrix(
    features: pd.DataFrame, training: NDArray[np.intp], *, project: bool
) -> NDArray[np.float32]:
    """All rows, as standard scores or principal components learned from the training rows."""
    x = Encoder(features.iloc[training]).transform(features)
    if project:
        return Projection.fit(x[training], COMPONENTS).apply(x)
    return np.asarray(StandardScaler().fit(x[training]).transform(x))


def _predictions(
    x: NDArray[np.float32], y: NDArray[np.int_], test_x: NDArray[np.float32], plan: Plan
) -> dict[str, NDArray[np.int_]]:
    stack = ExtraBoostingForest(
        n_trees=plan.trees,
        max_depth=None,
        boosting_rounds=2 * plan.trees,
        folds=_STACKING_FOLDS,
        random_state=plan.seed,
    ).fit(x, y)
    # The stack's own learners are three of the baselines, so any gain is the stacking's alone.
    models = {"EBF": stack, **dict(zip(("ETC", "GBC", "RF"), stack.learners_, strict=True))}
    others = {
        "DT": DecisionTreeClassifier(criterion="entropy", max_depth=30, random_state=plan.seed),
        "KNN": KNeighborsClassifier(5, leaf_size=35),
        "LR": LogisticRegression(max_iter=200),
        "SGD": SGDClassifier(random_state=plan.seed),
        "GNB": GaussianNB(),
    }
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        models |= {name: model.fit(x, y) for name, model in others.items()}
    return {name: model.predict(test_x) for name, model in models.items()}
