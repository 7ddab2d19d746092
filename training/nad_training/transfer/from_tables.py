"""Trains from a labelled table to an unlabelled one, scores the result, and writes the model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nad_agent.detectors.attacks import AE2
from nad_agent.errors import NadError, UsageError
from nad_training.model_folder import Trained, write_models
from nad_training.results import Results
from nad_training.scores import known_row_numbers, report_scores
from nad_training.tables.columns import Choice
from nad_training.tables.dataset import (
    FEWEST_ROWS,
    MOST_CLASSES,
    Dataset,
    held_out_fifth,
    load_dataset,
    read_features,
    read_labels,
)
from nad_training.tables.encoding import Encoder
from nad_training.tables.names import some, tidy
from nad_training.tables.reading import Table
from nad_training.transfer.export import to_onnx
from nad_training.transfer.training import Settings, Source, train


@dataclass(frozen=True)
class Domains:
    source: Dataset
    classes: NDArray[np.str_]
    target: pd.DataFrame
    target_labels: NDArray[np.str_]
    """Empty text where a row has no label."""

    def class_number(self, name: str) -> int:
        for number, known in enumerate(self.classes):
            if known.casefold() == tidy(name).casefold():
                return number
        raise UsageError(f"the source has no class {name!r}, only {some(self.classes.tolist())}")


def load_domains(source: Table, target: Table, choice: Choice) -> Domains:
    dataset = load_dataset([source], choice)
    classes = np.unique(dataset.labels)
    if len(target.cells) < FEWEST_ROWS:
        raise NadError(
            f"{target.path}: too few rows: {len(target.cells)}, and training needs {FEWEST_ROWS}"
        )
    # Read together, so that a column which is missing or of another type is named.
    both = read_features([source, target], list(dataset.features.columns))
    labels = np.full(len(target.cells), "")
    if target.find(choice.label):
        spelling = {name.casefold(): name for name in classes}
        given = read_labels(target, choice.label).fillna("")
        labels = np.array([spelling.get(label.casefold(), label) for label in given])
        if len(set(labels)) > MOST_CLASSES:
            raise NadError(f"{target.path}: {choice.label!r} holds over {MOST_CLASSES} classes")
    return Domains(dataset, classes, both.iloc[len(source.cells) :], labels)


def train_on_domains(domains: Domains, settings: Settings, results: Results) -> None:
    source, classes = domains.source, domains.classes
    results.say(source.account())
    encoder = Encoder(source.features)
    labelled = Source(encoder.transform(source.features), classes.searchsorted(source.labels))
    target = encoder.transform(domains.target)
    held_out = held_out_fifth(np.zeros(len(target)), settings.seed)  # blind to the labels

    model = train(labelled, target[~held_out], settings)
    probabilities = model.predict_proba(target[held_out])
    known = known_row_numbers(probabilities)
    models = {AE2: Trained(to_onnx(model, encoder.fill), probabilities[known])}
    write_models(results.folder, models, encoder.names, classes.tolist(), target[held_out][known])

    shares = np.bincount(probabilities.argmax(axis=1), minlength=len(classes)) / held_out.sum()
    predicted = dict(zip(classes.tolist(), shares.tolist(), strict=True))
    results.metrics |= {
        "method": settings.variant,
        "steps": settings.steps,
        "source_rows": len(source.labels),
        "target_rows": len(target),
        "classes": classes.tolist(),
        "features": encoder.names,
        "left_out": source.left_out,
        "predicted_share": predicted,
    }
    rows = "the target's held-out fifth"
    results.table(f"Predictions for {rows}", ["Class", "Share"], predicted.items())
    truth = domains.target_labels[held_out]
    if np.isin(truth, classes).any():
        report_scores(results, rows, truth[truth != ""], classes, probabilities[truth != ""])
    else:
        results.say("Those rows have no label that the source has, so there is nothing to score.")
