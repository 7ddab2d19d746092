"""Fits AE2 to a site, and lets it differ only on traffic like that which the site showed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nad_agent.detectors.attacks import AE2, EBF
from nad_agent.detectors.attacks.ensemble import FeatureRows, Scorer
from nad_agent.detectors.attacks.features import FEATURES
from nad_agent.detectors.attacks.manifest import BENIGN, Manifest, model_path, read_manifest
from nad_agent.detectors.attacks.models import load_ensemble
from nad_agent.detectors.attacks.sizes import KINDS_WITH_FLOORS
from nad_agent.errors import UsageError
from nad_training.corpus.cases import lab_cases
from nad_training.corpus.rows import FIRST_OWN_LABEL, TrainingSet, build_table
from nad_training.model_folder import Trained, write_models
from nad_training.results import Results
from nad_training.shipped.confinement import confined, region_around
from nad_training.shipped.site import SiteRows, read_site
from nad_training.shipped.training import AUTOENCODER_FILE, Effort, ae2_settings
from nad_training.transfer.autoencoder import Autoencoder
from nad_training.transfer.export import to_onnx
from nad_training.transfer.training import Source, train

SITE_WEIGHT, SUSPECT_WEIGHT = 0.2, 0.3  # beside the lab's 1
SHARPNESS = 4  # on its class scores: only an AE2 that is sure overrules EBF
SUSPECT = 0.1  # AE2's probability of an attack, from which a site's row needs unlearning


def adapt(
    inputs: Sequence[Path], models: Path, lab_count: int, effort: Effort, results: Results
) -> None:
    before = load_ensemble(models, (EBF, AE2)).scorers[AE2]
    manifest = read_manifest(models)
    if manifest.classes[:FIRST_OWN_LABEL] != [BENIGN, *KINDS_WITH_FLOORS]:
        raise UsageError(f"the models in {models} were not made by build-models")
    start = Autoencoder.load(models / AUTOENCODER_FILE)
    site = read_site(inputs, models)
    _report_incidents(site, results)

    ae2 = _stored(models, manifest, AE2)
    suspects = [found for rows in site.honest if len(found := _suspects(rows, before))]
    groups = {"site, set aside": site.set_aside, "site, dismissed": site.dismissed}
    groups["site, left out"] = site.left_out
    if suspects:
        # The lab's seeds start past those of the shipped models.
        lab = _lab(lab_count, 1000 + effort.seed, manifest, effort)
        is_check = (lab.labels > 0) & (lab.cases % 5 == 0)
        for label, name in enumerate(KINDS_WITH_FLOORS, 1):
            groups[f"generated {name}"] = lab.rows[is_check & (lab.labels == label)]
        lab = lab.where(~is_check)
        adapted = _fitted(start, site.honest, suspects, lab, effort)
        attacks = np.concatenate([lab.rows[lab.labels > 0], site.left_out])
        in_turn = np.argsort(np.concatenate([np.arange(len(s)) for s in suspects]), kind="stable")
        region = region_around(start, np.concatenate(suspects)[in_turn], attacks)
        known = np.array(manifest.known_rows, np.float32)
        is_inside = region.holds(start, known)[:, None]
        ae2 = ae2._replace(
            onnx=confined(ae2.onnx, to_onnx(adapted), start, region),
            known_answers=np.where(is_inside, adapted.predict_proba(known), ae2.known_answers),
        )
    else:
        results.say("AE2 suspects nothing here, so the folder keeps the model as it was.")
    _write({EBF: _stored(models, manifest, EBF), AE2: ae2}, start, manifest, results.folder)

    scorers = before, load_ensemble(results.folder, (AE2,)).scorers[AE2]
    shares = {
        name: [float(np.mean(1 - s.predict(rows)[:, 0] >= s.thresholds.alarm)) for s in scorers]
        for name, rows in groups.items()
        if len(rows)
    }
    table = [(name, len(groups[name]), f"{a:.2%}", f"{b:.2%}") for name, (a, b) in shares.items()]
    results.table("Snapshots that AE2 flags", ("traffic", "snapshots", "before", "after"), table)
    flagged_before, flagged_after = shares.pop("site, set aside", (0, 0))
    results.metrics |= {
        "flagged_before": flagged_before,
        "flagged_after": flagged_after,
        "dismissed_flagged": shares.pop("site, dismissed", (0, 0)),
        "site_snapshots": sum(map(len, site.honest)) + len(site.set_aside),
        "attacks_flagged": shares,
    }


def _suspects(rows: FeatureRows, scorer: Scorer) -> FeatureRows:
    """The most suspect first."""
    suspicion = 1 - scorer.predict(rows)[:, 0]
    return rows[np.argsort(-suspicion, kind="stable")[: np.sum(suspicion >= SUSPECT)]]


def _lab(count: int, seed: int, manifest: Manifest, effort: Effort) -> TrainingSet:
    table = build_table(lab_cases(count, seed), KINDS_WITH_FLOORS, effort.jobs)
    return table._replace(rows=table.rows[:, [FEATURES.index(name) for name in manifest.features]])


def _fitted(
    start: Autoencoder,
    sites: Sequence[FeatureRows],
    suspects: Sequence[FeatureRows],
    lab: TrainingSet,
    effort: Effort,
) -> Autoencoder:
    """MMD aligns only the means, which rare rows hardly move, so the sites also count as benign."""
    weights = (
        lab.weights / lab.weights.sum(),
        SITE_WEIGHT * equal_shares(sites),
        SUSPECT_WEIGHT * equal_shares(suspects),
    )
    rows = np.concatenate([lab.rows, *sites, *suspects])
    labels = np.pad(lab.labels, (0, len(rows) - len(lab.rows)))
    pooled, rng = np.concatenate(sites), np.random.default_rng(effort.seed)
    target = rng.choice(pooled, len(pooled), p=equal_shares(sites))
    settings = ae2_settings(effort.steps, 1e-3, effort.seed)
    adapted = train(Source(rows, labels, np.concatenate(weights)), target, settings, start)
    for parameter in adapted.encoder[-1].parameters():
        parameter.data *= SHARPNESS
    return adapted


def equal_shares(sites: Sequence[FeatureRows]) -> NDArray[np.float64]:
    """A weight for each row, so that a quiet site counts as much as a busy one."""
    return np.concatenate([np.full(len(rows), 1 / len(rows) / len(sites)) for rows in sites])


def _report_incidents(site: SiteRows, results: Results) -> None:
    rows = [
        (path.name, alert.title, alert.src_ip, alert.dest_ip, alert.evidence[0])
        for path, alert in site.incidents
    ]
    header = ("capture", "incident", "source", "destination", "evidence")
    results.metrics["left_out"] = [dict(zip(header, row, strict=True)) for row in rows]
    if rows:
        results.table("Left out, so as not to be learned as normal", header, rows)


def _stored(models: Path, manifest: Manifest, name: str) -> Trained:
    entry = manifest.models[name]
    return Trained(model_path(models, name).read_bytes(), entry.known_answers, entry.thresholds)


def _write(
    trained: dict[str, Trained], start: Autoencoder, manifest: Manifest, folder: Path
) -> None:
    write_models(
        folder,
        trained,
        manifest.features,
        manifest.classes,
        manifest.known_rows,
        format_version=manifest.format_version,
    )
    start.save(folder / AUTOENCODER_FILE)
