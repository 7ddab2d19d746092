"""Fits AE2 to a site, and checks that it still knows the attacks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nad_agent.detectors.attacks import AE2, EBF
from nad_agent.detectors.attacks.ensemble import FeatureRows
from nad_agent.detectors.attacks.features import FEATURES
from nad_agent.detectors.attacks.manifest import model_path, read_manifest
from nad_agent.detectors.attacks.models import load_ensemble
from nad_agent.errors import NadError, UsageError
from nad_training.corpus.cases import CLASSES, lab_cases
from nad_training.corpus.rows import TrainingSet, build_table
from nad_training.model_folder import Trained, write_models
from nad_training.results import Results
from nad_training.shipped.site import SiteSample, read_site
from nad_training.shipped.training import AUTOENCODER_FILE, Effort, ae2_settings
from nad_training.transfer.autoencoder import Autoencoder
from nad_training.transfer.export import to_onnx
from nad_training.transfer.training import Source, train

LEAST_ROWS = 25
LAB_COUNT, CHECK_COUNT = 20, 10  # generated captures of each scenario, to train and to check on
SITE_WEIGHT = 0.3  # beside the lab's 1
MOST_LOSS = 0.1  # of any kind's flagged snapshots


def adapt(captures: Sequence[Path], models: Path, effort: Effort, results: Results) -> None:
    load_ensemble(models, (EBF, AE2))
    manifest = read_manifest(models)
    if (tuple(manifest.features), tuple(manifest.classes)) != (FEATURES, CLASSES):
        raise UsageError(f"the models in {models} were not made by this version's build-models")
    before = Autoencoder.load(models / AUTOENCODER_FILE)
    alarm = manifest.models[AE2].thresholds.alarm
    site = read_site(captures, models)
    _report_incidents(site, results)
    if (count := len(site.rows) + len(site.set_aside)) < LEAST_ROWS or not len(site.set_aside):
        raise NadError(
            f"the captures give {count} snapshots of ordinary traffic, and adapting needs "
            f"{LEAST_ROWS} or more; capture for longer, best for a whole day"
        )

    # The lab's seeds start past those of the shipped models.
    after = _fitted(before, site, _lab(LAB_COUNT, 1000 + 2 * effort.seed, effort), effort)
    attacks = _lab(CHECK_COUNT, 10_000 + effort.seed, effort)
    groups = {"site, set aside": site.set_aside} | {
        f"generated {name}": attacks.rows[attacks.labels == label]
        for label, name in enumerate(CLASSES)
        if label
    }
    shares = {
        name: (flagged_share(before, rows, alarm), flagged_share(after, rows, alarm))
        for name, rows in groups.items()
    }
    rows = [
        (name, len(groups[name]), f"{was:.2%}", f"{now:.2%}") for name, (was, now) in shares.items()
    ]
    results.table("Snapshots that AE2 flags", ("traffic", "snapshots", "before", "after"), rows)
    flagged_before, flagged_after = shares.pop("site, set aside")
    if lost := [name for name, (was, now) in shares.items() if now < was - MOST_LOSS]:
        raise NadError(
            f"no model was written: it would miss too much {' and '.join(lost)}; "
            "the captures probably hold an attack that EBF does not confirm"
        )
    if flagged_after > flagged_before:
        results.say("Adapting made AE2 no quieter here, so the folder keeps the model as it was.")
        after, flagged_after = before, flagged_before
    results.metrics |= {
        "flagged_before": flagged_before,
        "flagged_after": flagged_after,
        "site_snapshots": count,
        "attacks_flagged": shares,
    }
    _write(after, models, results.folder)


def flagged_share(model: Autoencoder, rows: FeatureRows, alarm: float) -> float:
    return float(np.mean(1 - model.predict_proba(rows)[:, 0] >= alarm))


def _lab(count: int, seed: int, effort: Effort) -> TrainingSet:
    return build_table(lab_cases(count, seed), effort.jobs)


def _fitted(start: Autoencoder, site: SiteSample, lab: TrainingSet, effort: Effort) -> Autoencoder:
    """MMD aligns only the means, which rare rows hardly move, so the site also counts as benign."""
    count = len(site.rows)
    source = Source(
        np.concatenate([lab.rows, site.rows]),
        np.concatenate([lab.labels, np.zeros(count, np.int8)]),
        np.concatenate([lab.weights / lab.weights.sum(), np.full(count, SITE_WEIGHT / count)]),
    )
    # Slowly, to keep what it has learned from real networks.
    return train(source, site.rows, ae2_settings(effort.steps, 1e-4, effort.seed), start)


def _report_incidents(site: SiteSample, results: Results) -> None:
    rows = [
        (path.name, alert.title, alert.src_ip, alert.dest_ip, alert.evidence[0])
        for path, alert in site.incidents
    ]
    header = ("capture", "incident", "source", "destination", "evidence")
    results.metrics["left_out"] = [dict(zip(header, row, strict=True)) for row in rows]
    if rows:
        results.table("Left out, so as not to be learned as normal", header, rows)


def _write(ae2: Autoencoder, models: Path, folder: Path) -> None:
    manifest = read_manifest(models)
    ebf, thresholds = manifest.models[EBF], manifest.models[AE2].thresholds
    trained = {
        EBF: Trained(model_path(models, EBF).read_bytes(), ebf.known_answers, ebf.thresholds),
        AE2: Trained(to_onnx(ae2), ae2.predict_proba(manifest.known_rows), thresholds),
    }
    write_models(folder, trained, manifest.features, manifest.classes, manifest.known_rows)
    ae2.save(folder / AUTOENCODER_FILE)
