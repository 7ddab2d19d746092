"""Writes a folder that `nad-agent --models` reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from nad_agent.detectors.attacks.manifest import (
    FILE_NAME,
    FORMAT_VERSION,
    Manifest,
    Model,
    Thresholds,
    model_path,
)


class Trained(NamedTuple):
    onnx: bytes
    known_answers: ArrayLike  # from scikit-learn or torch, so that loading checks the export too
    thresholds: Thresholds = Thresholds()


def write_models(  # noqa: PLR0913
    folder: Path,
    models: Mapping[str, Trained],
    features: Sequence[str],
    classes: Sequence[str],
    known_rows: ArrayLike,
    *,
    format_version: int = FORMAT_VERSION,
) -> None:
    manifest = Manifest(
        format_version=format_version,
        features=list(features),
        classes=[str(name) for name in classes],
        # The shortest decimals that read back as the same float32.
        known_rows=np.asarray(known_rows, np.float32).astype(str).astype(float).tolist(),
        models={
            name: Model(model.thresholds, np.asarray(model.known_answers, float).round(6).tolist())
            for name, model in models.items()
        },
    )
    for name, model in models.items():
        model_path(folder, name).write_bytes(model.onnx)
    (folder / FILE_NAME).write_bytes(msgspec.json.encode(manifest) + b"\n")
