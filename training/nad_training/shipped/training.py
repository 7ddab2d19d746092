"""Fits EBF and AE2 to a table of snapshots, and writes them as a model folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent.detectors.attacks import AE2, EBF
from nad_agent.detectors.attacks.features import FEATURES
from nad_agent.detectors.attacks.manifest import BENIGN, Thresholds
from nad_agent.kinds import Kind
from nad_training.corpus.cases import LAB
from nad_training.corpus.rows import FIRST_OWN_LABEL, TrainingSet
from nad_training.ebf import export as ebf_export
from nad_training.ebf.estimator import ExtraBoostingForest
from nad_training.model_folder import Trained, write_models
from nad_training.transfer import export as ae2_export
from nad_training.transfer.autoencoder import Autoencoder
from nad_training.transfer.training import Settings, Source, train

AUTOENCODER_FILE = "autoencoder.npz"
THRESHOLDS = Thresholds(alarm=0.9, veto=0.02)  # chosen on captures that were left out of training
KNOWN_ROWS_PER_CLASS = 2
# What else a source does is no evidence, or an attacker could dilute it by browsing.
MODEL_FEATURES = [
    name for name in FEATURES if "source" not in name or name == "source_share_of_subnet"
]
_COLUMNS = [FEATURES.index(name) for name in MODEL_FEATURES]


class Effort(NamedTuple):
    seed: int
    jobs: int
    steps: int


class Models(NamedTuple):
    ebf: ExtraBoostingForest
    ae2: Autoencoder
    classes: list[str]


def fit(table: TrainingSet, kinds: Sequence[Kind], effort: Effort) -> Models:
    table = table._replace(rows=table.rows.take(_COLUMNS, axis=1))
    present, labels = np.unique(table.labels, return_inverse=True)
    classes = [(BENIGN, *kinds)[label] for label in present]
    return Models(_fit_ebf(table, labels, effort), _fit_ae2(table, labels, effort), classes)


def _fit_ebf(table: TrainingSet, labels: NDArray[np.intp], effort: Effort) -> ExtraBoostingForest:
    ebf = ExtraBoostingForest(
        n_trees=5,
        max_depth=24,
        max_leaves=1200,
        min_samples_leaf=6,
        max_features=0.15,
        learning_rate=0.15,
        boosting_rounds=150,  # on networks left out, more rounds help most; more forest, little
        boosting_depth=9,
        folds=2,
        n_jobs=effort.jobs,
        random_state=effort.seed,
        verbose=True,
    )
    # A real source stays in one fold, so the stack learns how its learners do on a new network.
    # But it would learn to ignore a class of the user's own that only one source shows.
    is_by_case = (table.sources == LAB) | (table.labels.max() >= FIRST_OWN_LABEL)
    groups = np.where(is_by_case, table.cases.astype(str), table.sources)
    return ebf.fit(table.rows, labels, table.weights, groups)


def _fit_ae2(table: TrainingSet, labels: NDArray[np.intp], effort: Effort) -> Autoencoder:
    # The source is mostly generated. The target, unlabelled, is what real networks send.
    real_benign = table.rows[(table.sources != LAB) & (table.labels == 0)]
    source = Source(table.rows, labels, table.weights)
    target = real_benign if len(real_benign) else None
    rough = train(source, target, ae2_settings(effort.steps, 2e-3, effort.seed))
    return train(source, target, ae2_settings(effort.steps // 4 + 1, 2e-4, effort.seed), rough)


def ae2_settings(steps: int, learning_rate: float, seed: int) -> Settings:
    """A real network is nearly all benign, so it is aligned with the source's benign rows."""
    return Settings(
        hidden=(192, 64),
        steps=steps,
        batch_size=256,
        learning_rate=learning_rate,
        align_to_class=0,
        swap_noise=0.1,
        label_smoothing=0.004,
        seed=seed,
        progress=True,
    )


def write(
    models: Models, table: TrainingSet, folder: Path, thresholds: Thresholds = THRESHOLDS
) -> None:
    # The known rows come from the lab, so that nothing of anyone's capture is shipped.
    generated = table.where((table.sources == LAB) & (table.backgrounds == ""))
    by_class = [generated.rows[generated.labels == label] for label in range(FIRST_OWN_LABEL)]
    rows = np.concatenate([part[:: len(part) // KNOWN_ROWS_PER_CLASS + 1] for part in by_class])
    rows, (ebf, ae2, classes) = rows.take(_COLUMNS, axis=1), models
    trained = {
        EBF: Trained(ebf_export.to_onnx(ebf), ebf.predict_proba(rows), thresholds),
        AE2: Trained(ae2_export.to_onnx(ae2), ae2.predict_proba(rows), thresholds),
    }
    write_models(folder, trained, MODEL_FEATURES, classes, rows)
    ae2.save(folder / AUTOENCODER_FILE)
