"""Fits EBF and AE2 to a table of snapshots, and writes them as a model folder."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from nad_agent.detect.features import FEATURES
from nad_agent.detect.manifest import Thresholds
from nad_agent.detect.panel import Panel, Scorer
from nad_agent.kinds import Detector
from nad_training.corpus.cases import CLASSES, KINDS, LAB
from nad_training.corpus.rows import Table
from nad_training.ebf import export as ebf_export
from nad_training.ebf.estimator import ExtraBoostingForest
from nad_training.model_folder import Trained, write_models
from nad_training.transfer import export as ae2_export
from nad_training.transfer.autoencoder import Autoencoder
from nad_training.transfer.training import Settings, Source, train

AUTOENCODER_FILE = "autoencoder.npz"

# Chosen from the table that `build-models --validate` prints.
THRESHOLDS = {
    Detector.EBF: Thresholds(alarm=0.95, veto=0.7),
    Detector.AE2: Thresholds(alarm=0.97, veto=0.7),
}
KNOWN_ROWS_PER_CLASS = 2


class Models(NamedTuple):
    ebf: ExtraBoostingForest
    ae2: Autoencoder

    def panel(self) -> Panel:
        predictors = {Detector.EBF: self.ebf.predict_proba, Detector.AE2: self.ae2.predict_proba}
        scorers = {name: Scorer(predictors[name], THRESHOLDS[name]) for name in predictors}
        return Panel(scorers, FEATURES, KINDS)


def fit(table: Table, seed: int, jobs: int, steps: int) -> Models:
    ebf = ExtraBoostingForest(
        n_trees=16,
        max_depth=16,
        min_samples_leaf=10,
        boosting_rounds=50,
        boosting_depth=6,
        folds=3,
        n_jobs=jobs,
        random_state=seed,
        verbose=True,
    )
    # A real source stays in one fold, so the stack learns how its learners do on a new network.
    groups = np.where(table.sources == LAB, table.cases.astype(str), table.sources)
    ebf.fit(table.rows, table.labels, table.weights, groups)
    # The source is mostly generated; the target, unlabelled, is what real networks send.
    real_benign = table.rows[(table.sources != LAB) & (table.labels == 0)]
    settings = Settings(
        steps=steps, batch_size=256, learning_rate=1e-3, align_to_class=0, seed=seed, progress=True
    )
    source = Source(table.rows, table.labels, table.weights)
    return Models(ebf, train(source, real_benign if len(real_benign) else None, settings))


def write(models: Models, table: Table, folder: Path) -> None:
    # The rows come from the lab, so that nothing of anyone's capture is shipped.
    generated = table.where((table.sources == LAB) & (table.backgrounds == ""))
    by_class = [generated.rows[generated.labels == label] for label in range(len(CLASSES))]
    rows = np.concatenate([part[:: len(part) // KNOWN_ROWS_PER_CLASS + 1] for part in by_class])
    trained = {
        Detector.EBF: Trained(
            ebf_export.to_onnx(models.ebf), models.ebf.predict_proba(rows), THRESHOLDS[Detector.EBF]
        ),
        Detector.AE2: Trained(
            ae2_export.to_onnx(models.ae2), models.ae2.predict_proba(rows), THRESHOLDS[Detector.AE2]
        ),
    }
    write_models(folder, trained, FEATURES, CLASSES, rows)
    models.ae2.save(folder / AUTOENCODER_FILE)
