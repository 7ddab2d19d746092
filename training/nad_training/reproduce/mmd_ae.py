"""Vu, chapter 4: transfer between every ordered pair of N-BaIoT devices.

A fifth of each device's rows, drawn without regard to labels, is set aside. Models train on the
rest of the source and the unlabelled rest of the target, and are scored on the target's fifth.
Settings are chosen on the pairs of every third source, so the other pairs are reported apart.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from nad_agent.errors import NadError
from nad_training.progress import run_jobs
from nad_training.reproduce import mmd_ae_report as report
from nad_training.reproduce.data import read_tables
from nad_training.reproduce.mmd_ae_methods import Control, Method
from nad_training.results import Results
from nad_training.tables.columns import Choice
from nad_training.tables.dataset import held_out_fifth, load_dataset
from nad_training.tables.encoding import Encoder
from nad_training.transfer.autoencoder import Autoencoder
from nad_training.transfer.losses import mmd
from nad_training.transfer.pseudo_labels import pseudo_labels
from nad_training.transfer.training import Settings, Source, train
from nad_training.transfer.variants import Variant

_BENIGN = 0
_LAYER_SEEDS = 5
_CURVE_POINTS = 50
_Rows = NDArray[np.float32]


@dataclass(frozen=True)
class _Device:
    name: str
    features: pd.DataFrame
    attack: NDArray[np.bool_]
    held_out: NDArray[np.bool_]


def reproduce(
    data: Path, results: Results, settings: Settings, jobs: int, methods: Sequence[Method]
) -> None:
    devices = _load_devices(data, results, settings.seed)
    # A seed for each pair: with separate encoders, the first weights decide much of the result.
    work = [
        partial(_run_pair, source, target, replace(settings, seed=seed), methods)
        for seed, (source, target) in enumerate(permutations(devices, 2), settings.seed)
    ]
    runs = pd.DataFrame([run for pair in run_jobs(work, jobs, "pairs") for run in pair])
    report.auc(runs, results)
    report.gain(runs, [device.name for device in devices[::3]], results)
    report.cost(runs, results)
    results.metrics["steps"] = settings.steps
    if Variant.MMD_AE in methods:
        _compare_layers(devices[0], devices[1], settings, jobs, results)


def _compare_layers(
    source: _Device, target: _Device, settings: Settings, jobs: int, results: Results
) -> None:
    work = [
        partial(_gap_curve, source, target, replace(settings, seed=seed), layers)
        for layers in range(1, len(settings.hidden) + 2)
        for seed in range(settings.seed, settings.seed + _LAYER_SEEDS)
    ]
    curves = pd.concat(run_jobs(work, jobs, "transfer layers"))
    report.layers(curves, f"{source.name} to {target.name}", results)


def _load_devices(data: Path, results: Results, seed: int) -> list[_Device]:
    tables = read_tables(data, "n-baiot")
    if len(tables) < 2:
        raise NadError(f"{data / 'n-baiot'} holds one device's table, and a pair needs two")
    datasets = [load_dataset([table], Choice("label")) for table in tables]
    devices = []
    for table, dataset in zip(tables, datasets, strict=True):
        if set(dataset.labels) != {"0", "1"}:
            raise NadError(f"{table.path}: column 'label' must be 0 for benign and 1 for attack")
        if set(dataset.features) != set(datasets[0].features):
            raise NadError(f"{table.path} and {tables[0].path} differ in their features")
        attack = dataset.labels == "1"
        held_out = held_out_fifth(np.zeros(len(attack)), seed)
        if len(set(attack[held_out])) < 2 or len(set(attack[~held_out])) < 2:
            raise NadError(f"{table.path}: too few rows of one class to train and to score on")
        name = table.path.name.partition(".csv")[0]
        devices.append(_Device(name, dataset.features, attack, held_out))
    results.metrics["devices"] = {device.name: len(device.attack) for device in devices}
    results.metrics["left_out"] = datasets[0].left_out
    results.say(
        f"{len(devices)} devices. The first is {devices[0].name}:\n\n{datasets[0].account()}"
    )
    return devices


def _pair_rows(source: _Device, target: _Device) -> tuple[Source, _Rows, _Rows]:
    """The labelled source, the target's rows to train on, and its rows to score."""
    training = source.features[~source.held_out]
    encoder = Encoder(training)
    rows = encoder.transform(target.features)
    labelled = Source(encoder.transform(training), source.attack[~source.held_out].astype(int))
    return labelled, rows[~target.held_out], rows[target.held_out]


def _run_pair(
    source: _Device, target: _Device, settings: Settings, methods: Sequence[Method]
) -> list[dict[str, Any]]:
    labelled, unlabelled, scored = _pair_rows(source, target)
    train(labelled, unlabelled, replace(settings, steps=1))  # torch's start-up is not to be timed
    runs = []
    for method in methods:
        start = time.process_time()
        predict, parameters = _fit(method, labelled, unlabelled, settings)
        trained = time.process_time()
        attack = predict(scored)[:, 1]
        predict_seconds = time.process_time() - trained
        runs.append(
            {
                "source": source.name,
                "target": target.name,
                "method": str(method),
                "auc": roc_auc_score(target.attack[target.held_out], attack),
                "train_cpu_seconds": trained - start,
                "predict_cpu_us_per_row": 1e6 * predict_seconds / len(scored),
                "parameters": parameters,
            }
        )
    return runs


def _fit(
    method: Method, source: Source, target: _Rows, settings: Settings
) -> tuple[Callable[[_Rows], _Rows], int | None]:
    """A function from rows to class probabilities, and the number of parameters trained."""
    if method is Control.FOREST:
        forest = RandomForestClassifier(random_state=settings.seed)
        return forest.fit(source.rows, source.labels).predict_proba, None
    if method is Control.NEIGHBOURS:
        by_class = source.by_class(2)
        return lambda rows: pseudo_labels(by_class, rows, _BENIGN).numpy(), None
    variant = Variant.PSEUDO_LABEL_AE if method is Control.SOURCE_ONLY else method
    settings = replace(settings, variant=variant, normal_class=_BENIGN)
    model = train(source, None if method is Control.SOURCE_ONLY else target, settings)
    parameters = sum(part.numel() for part in model.parameters())
    return model.predict_proba, variant.autoencoders * parameters


def _gap_curve(source: _Device, target: _Device, settings: Settings, layers: int) -> pd.DataFrame:
    """The MMD between the two bottlenecks as training goes on, with `layers` layers aligned."""
    labelled, unlabelled, _ = _pair_rows(source, target)
    points = []

    def measure(step: int, ae1: Autoencoder, ae2: Autoencoder) -> None:
        if (settings.steps - step) % max(1, settings.steps // _CURVE_POINTS) == 0:
            sides = ((ae1, labelled.rows), (ae2, unlabelled))
            gap = mmd(*(ae.encode(ae.scale(rows))[0][-1] for ae, rows in sides))
            points.append(
                {"layers": layers, "seed": settings.seed, "step": step, "mmd": gap.item()}
            )

    as_written = replace(settings, variant=Variant.MMD_AE, transfer_layers=layers)
    train(labelled, unlabelled, as_written, observer=measure)
    return pd.DataFrame(points)
