"""Trains the stack on four fifths of a data set, scores it on the rest, and writes the model."""

import numpy as np

from nad_agent.detectors.attacks import EBF
from nad_agent.errors import UsageError
from nad_training.ebf.estimator import ExtraBoostingForest
from nad_training.ebf.export import to_onnx
from nad_training.ebf.projection import Projection
from nad_training.model_folder import Trained, write_models
from nad_training.results import Results
from nad_training.scores import known_row_numbers, report_scores
from nad_training.tables.dataset import Dataset, held_out_fifth
from nad_training.tables.encoding import Encoder


def train_on_dataset(
    dataset: Dataset, model: ExtraBoostingForest, components: int | None, results: Results
) -> None:
    results.say(dataset.account())
    held_out = held_out_fifth(dataset.labels, results.metrics["seed"])
    encoder = Encoder(dataset.features[~held_out])
    rows = inputs = encoder.transform(dataset.features)
    projection = None
    if components is not None:
        if components > (most := min(rows[~held_out].shape)):
            raise UsageError(f"--pca {components} is too many: these rows have at most {most}")
        projection = Projection.fit(rows[~held_out], components)
        inputs = projection.apply(rows)

    model.fit(inputs[~held_out], dataset.labels[~held_out])
    probabilities = model.predict_proba(inputs[held_out])
    classes, known = model.classes_.tolist(), known_row_numbers(probabilities)
    trained = Trained(to_onnx(model, encoder.fill, projection), probabilities[known])
    known_rows = rows[held_out][known]
    write_models(results.folder, {EBF: trained}, encoder.names, classes, known_rows)

    seen = {row.tobytes() for row in rows[~held_out]}
    repeated = float(np.mean([row.tobytes() in seen for row in rows[held_out]]))
    results.metrics |= {
        "rows": len(rows),
        "held_out_rows": int(held_out.sum()),
        "held_out_repeats": repeated,
        "classes": classes,
        "features": encoder.names,
        "left_out": dataset.left_out,
        "pca": components,
    }
    truth = dataset.labels[held_out]
    report_scores(results, "the held-out fifth", truth, model.classes_, probabilities)
    if repeated:
        results.say(
            f"{repeated:.1%} of the held-out rows have the same features as a training row."
        )
