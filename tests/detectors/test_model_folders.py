"""A model folder that would not score as trained is refused, by its cause."""

import json
import shutil

import numpy as np
import pytest

from nad_agent import kinds
from nad_agent.detectors.attacks import AE2, EBF, MODELS
from nad_agent.detectors.attacks.ensemble import Ensemble, Scorer
from nad_agent.detectors.attacks.features import FEATURES
from nad_agent.detectors.attacks.manifest import Thresholds
from nad_agent.detectors.attacks.models import load_ensemble
from nad_agent.errors import UsageError
from nad_training.corpus.recording import Recording, snapshots_of
from nad_training.lab import generate
from nad_training.transfer.autoencoder import Autoencoder

BOTH = (EBF, AE2)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MODELS, tmp_path / "models")


@pytest.fixture(scope="module")
def scan():
    return snapshots_of(Recording.of(generate("syn_scan", 1, clean=True).packets))


def test_shipped_models_are_small_and_use_every_feature():
    assert sum(path.stat().st_size for path in MODELS.iterdir() if path.is_file()) < 10_000_000
    assert json.loads((MODELS / "manifest.json").read_text())["features"] == list(FEATURES)


def test_shipped_onnx_equals_the_shipped_torch_weights(scan):
    ensemble = load_ensemble(MODELS, [AE2])
    rows = ensemble.rows(scan)
    expected = Autoencoder.load(MODELS / "autoencoder.npz").predict_proba(rows)
    np.testing.assert_allclose(ensemble.scorers[AE2].predict(rows), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format_version=2), "format version 2"),
        (lambda m: m["features"].__setitem__(3, "sttl"), "does not compute: 'sttl'"),
        (lambda m: m["features"].pop(), "known answers"),
        (lambda m: m["features"].reverse(), "another order"),
        (lambda m: m["classes"].__setitem__(1, "Fuzzers"), "no kind of attack: 'Fuzzers'"),
        (lambda m: m["classes"].reverse(), "'benign' first"),
        (lambda m: m["models"].pop("ae2"), "no ae2 model"),
        (lambda m: m["models"]["ebf"]["known_answers"].reverse(), "known answers"),
        (lambda m: m["models"]["ebf"]["thresholds"].update(alarm=7), "thresholds.alarm"),
        (lambda m: m.update(known_rows=[[1.0]]), "does not run"),
        (lambda m: m.pop("classes"), "classes"),
    ],
)
def test_wrong_manifest_is_refused(folder, change, cause):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UsageError, match=cause):
        load_ensemble(folder, BOTH)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("ebf.onnx", None, "cannot read the model"),
        ("ebf.onnx", b"not a model", "does not run"),
        ("ebf.onnx", (MODELS / "ae2.onnx").read_bytes(), "known answers"),
        ("manifest.json", None, "cannot read"),
        ("manifest.json", b"\xff{", "not a manifest"),
    ],
    ids=["no model", "damaged", "swapped", "no manifest", "damaged manifest"],
)
def test_wrong_file_is_refused_by_name(folder, name, content, cause):
    (folder / name).unlink()
    if content:
        (folder / name).write_bytes(content)
    with pytest.raises(UsageError, match=cause) as refusal:
        load_ensemble(folder, BOTH)
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    ("ebf", "ae2", "fired"),
    [(0.95, 0.95, {BOTH}), (0.95, 0.6, {BOTH[:1]}), (0.6, 0.95, {BOTH[1:]}),
     (1.0, 0.4, set()), (0.4, 1.0, set()), (0.8, 0.8, set())],
)  # fmt: skip
def test_one_model_flags_and_neither_vetoes(scan, ebf, ae2, fired):
    def always(attack):
        answer = np.array([1 - attack, attack], np.float32)
        return Scorer(lambda rows: np.tile(answer, (len(rows), 1)), Thresholds(0.9, 0.5))

    ensemble = Ensemble({EBF: always(ebf), AE2: always(ae2)}, FEATURES, [kinds.SCAN])
    assert {finding.detectors for finding in ensemble.findings(scan)} == fired
