"""Tables, plots and significance tests of the EBF experiments."""

from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from nad_training.results import Cell, Results

COLUMNS = ("leaking", "clean")


class Task(StrEnum):
    UNSW = "unsw-nb15"
    IOT = "iotid20"
    TWO = "joined-2-classes"
    FOUR = "joined-4-classes"


# The accuracies that the paper's text gives.
_TREES = dict.fromkeys(("EBF", "ETC", "GBC", "RF", "DT"), 1.0)
_PAPER = {
    Task.UNSW: _TREES | {"KNN": 0.898, "LR": 0.923, "SGD": 0.735, "GNB": 0.849},
    Task.IOT: _TREES | {"KNN": 0.99, "LR": 0.940, "SGD": 0.942},
    Task.TWO: {"EBF": 0.985, "ETC": 0.978, "GBC": 0.986, "RF": 0.981, "LR": 0.711, "SGD": 0.621},
    Task.FOUR: {"EBF": 0.984, "ETC": 0.981, "GBC": 0.981, "RF": 0.981, "LR": 0.649, "SGD": 0.460},
}


def held_out(runs: pd.DataFrame, results: Results) -> None:
    scores = runs.drop(columns="fold").set_index(["task", "columns", "model"])
    models = list(runs["model"].unique())
    accuracy = scores["accuracy"].to_dict()
    results.metrics |= {
        "accuracy": {t: {c: accuracy[t, c, "EBF"] for c in COLUMNS} for t in Task},
        "paper_accuracy": {task: figures["EBF"] for task, figures in _PAPER.items()},
        "held_out": scores.reset_index().to_dict("records"),
    }
    rows: list[list[Cell]] = []
    for task in Task:
        rows.append([task, "paper", *map(_PAPER[task].get, models)])
        rows += [[task, c, *(accuracy[task, c, model] for model in models)] for c in COLUMNS]
    results.table("Accuracy on the held-out fifth", ["Data", "Columns", *models], rows)

    with results.figure("accuracy", 10, 6) as figure:
        for axes, task in zip(figure.subplots(2, 2, sharey=True).flat, Task, strict=True):
            axes.plot(models, [_PAPER[task].get(m, np.nan) for m in models], "k_", ms=16)
            for columns, marker in zip(COLUMNS, "o^", strict=True):
                axes.plot(models, [accuracy[task, columns, m] for m in models], marker)
            axes.set(title=task, ylabel="accuracy")
            axes.grid(axis="y", alpha=0.3)
        figure.legend(["paper", *COLUMNS], loc="outside upper center", ncols=3)


def cross_validation(runs: pd.DataFrame, results: Results) -> None:
    accuracy = runs.pivot(index="fold", columns=["task", "columns", "model"], values="accuracy")
    records: list[dict[str, Any]] = []
    for task, columns, model in runs[["task", "columns", "model"]].drop_duplicates().to_numpy():
        own = accuracy[task, columns, model].to_numpy()
        plain, corrected = t_tests(accuracy[task, columns, "EBF"].to_numpy() - own)
        records.append(
            {"task": task, "columns": columns, "model": model}
            | {"mean": own.mean(), "deviation": own.std(ddof=1), "folds": own.tolist()}
            | {"p": plain, "corrected_p": corrected}
        )
    results.metrics["cross_validation"] = records
    for task in Task:
        cells: dict[str, list[Cell]] = {}
        for one in (record for record in records if record["task"] == task):
            tests = [None, None] if one["model"] == "EBF" else [one["p"], one["corrected_p"]]
            spread = f"{one['mean']:.4f} +/- {one['deviation']:.4f}"
            cells.setdefault(one["model"], []).extend([spread, *tests])
        results.table(
            f"{len(accuracy)}-fold accuracy on {task}, and paired t-tests against EBF",
            ["Model", *(name for columns in COLUMNS for name in (columns, "p", "corrected p"))],
            [[model, *row] for model, row in cells.items()],
        )

    models = list(runs["model"].unique())[:5]
    with results.figure("cross-validation", 12, 6) as figure:
        for panels, columns in zip(figure.subplots(2, len(Task)), COLUMNS, strict=True):
            for axes, task in zip(panels, Task, strict=True):
                axes.boxplot([accuracy[task, columns, model] for model in models])
                axes.set_xticklabels(models)
                axes.set_title(f"{task}, {columns}")
        figure.supylabel("accuracy of each fold")


def t_tests(differences: NDArray[np.float64]) -> tuple[float, float]:
    """Two-sided p-values that the folds' mean difference is zero: plain, and corrected.

    Folds share most of their training rows, so the plain test finds differences too readily.
    Nadeau and Bengio's correction widens the variance by the ratio of test to training rows.
    """
    folds, variance = len(differences), differences.var(ddof=1)
    if variance == 0:
        return (0.0, 0.0) if differences.any() else (1.0, 1.0)
    errors = np.sqrt(variance * np.array([1 / folds, 1 / folds + 1 / (folds - 1)]))
    plain, corrected = 2 * stats.t.sf(abs(differences.mean()) / errors, folds - 1)
    return float(plain), float(corrected)
