"""Scores of a classifier on held-out rows, and their report."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from nad_training.results import Results

_MOST_CLASSES_WITH_COUNTS = 25


def overall_scores(truth: NDArray[Any], predicted: NDArray[Any]) -> dict[str, float]:
    """Accuracy, and the plain means over the true classes of precision, recall and F1."""
    precision, recall, f1, _ = precision_recall_fscore_support(
        truth, predicted, labels=np.unique(truth), average="macro", zero_division=0
    )
    accuracy = float(np.mean(truth == predicted))
    return {"accuracy": accuracy, "precision": precision, "recall": recall, "f1": f1}


def known_row_numbers(probabilities: NDArray[np.floating[Any]]) -> NDArray[np.intp]:
    """Rows for a manifest's known answers: the surest of each class, and the least sure of all."""
    return np.union1d(probabilities.argmax(axis=0), probabilities.max(axis=1).argmin())


def report_scores(
    results: Results,
    rows: str,
    truth: NDArray[np.str_],
    classes: NDArray[np.str_],
    probabilities: NDArray[np.floating[Any]],
) -> None:
    """Report on the held-out `rows`. `truth` may hold classes that the model does not know."""
    predicted = classes[probabilities.argmax(axis=1)]
    overall: dict[str, float | None] = {**overall_scores(truth, predicted)}
    aucs = [
        roc_auc_score(truth == name, column)
        for name, column in zip(classes, probabilities.T, strict=True)
        if 0 < np.mean(truth == name) < 1
    ]
    overall["auc"] = float(np.mean(aucs)) if aucs else None

    names = np.union1d(classes, truth).tolist()
    confusion = np.zeros((len(names), len(names)), int)
    np.add.at(confusion, (np.searchsorted(names, truth), np.searchsorted(names, predicted)), 1)
    columns = precision_recall_fscore_support(truth, predicted, labels=names, zero_division=0)
    by_class = {
        name: {"precision": precision, "recall": recall, "f1": f1, "rows": int(count)}
        for name, precision, recall, f1, count in zip(names, *columns, strict=True)
    }
    results.metrics |= overall | {"by_class": by_class, "confusion": confusion.tolist()}
    results.table(
        f"Scores on {rows}",
        ["Accuracy", "Mean precision", "Mean recall", "Mean F1", "Mean AUC"],
        [list(overall.values())],
    )
    results.table(
        "By class",
        ["Class", "Precision", "Recall", "F1", "Rows"],
        [[name, *scores.values()] for name, scores in by_class.items()],
    )
    _plot_confusion(results, names, confusion)


def _plot_confusion(results: Results, names: list[str], confusion: NDArray[np.int_]) -> None:
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1)
    side = min(3.5 + 0.45 * len(names), 16)
    with results.figure("confusion", side + 1, side) as figure:
        axes = figure.subplots()
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        ticks = range(len(names)), [name[:30] for name in names]
        axes.set_xticks(*ticks, rotation=45, ha="right", parse_math=False)
        axes.set_yticks(*ticks, parse_math=False)
        axes.set(xlabel="predicted class", ylabel="true class")
        figure.colorbar(image, label="share of the true class", shrink=0.7)
        if len(names) <= _MOST_CLASSES_WITH_COUNTS:
            for row, column in np.argwhere(confusion):
                colour = "white" if shares[row, column] > 0.5 else "black"
                count = str(confusion[row, column])
                axes.text(column, row, count, ha="center", va="center", color=colour)
