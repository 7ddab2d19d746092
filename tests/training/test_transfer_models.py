from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import euclidean
from scipy.stats import entropy

from nad_agent.errors import NadError
from nad_training.transfer.autoencoder import Autoencoder
from nad_training.transfer.export import to_onnx
from nad_training.transfer.losses import mmd, symmetric_kl
from nad_training.transfer.training import Settings, Source, train
from nad_training.transfer.variants import Variant
from support.onnx_scores import onnx_scores

QUICK = Settings(hidden=(16, 8), steps=150, learning_rate=1e-2)
LABELS = np.arange(300) % 3
ROWS = np.exp(np.random.default_rng(0).normal(size=(300, 5)) * 0.3 + 4 * np.eye(5)[LABELS]) - 2
SOURCE = Source(ROWS, LABELS)


@pytest.fixture(scope="module")
def model():
    return train(SOURCE, None, QUICK)


def test_the_papers_layers_give_its_parameter_count():
    model = Autoencoder((115, 85, 30, 2), squashed=True)
    assert sum(parameter.numel() for parameter in model.parameters()) == 25_117


def test_distances_agree_with_scipy():
    a, b = np.random.default_rng(0).random((2, 20, 4))
    p, q = a.mean(axis=0), b.mean(axis=0)
    assert mmd(torch.tensor(a), torch.tensor(b)).item() == pytest.approx(euclidean(p, q))
    expected = entropy(p, q) + entropy(q, p)
    assert symmetric_kl(torch.tensor(a), torch.tensor(b)).item() == pytest.approx(expected)


def test_learns_the_source(model):
    assert model.predict_proba(ROWS)[np.arange(300), LABELS].min() > 0.9


@pytest.mark.parametrize("variant", Variant)
def test_onnx_agrees_with_torch(variant):
    model = train(SOURCE, ROWS * 2, replace(QUICK, variant=variant, steps=20))
    rows = np.vstack([ROWS, ROWS * -1e30, np.zeros((1, 5))])
    expected = model.predict_proba(rows)
    np.testing.assert_allclose(onnx_scores(to_onnx(model), rows), expected, atol=1e-5)


@pytest.mark.parametrize("variant", [Variant.SKL_AE, Variant.SMD_AE, Variant.MMD_AE])
def test_the_transfer_term_draws_the_bottlenecks_together(model, variant):
    def final_gap(weight):
        pairs = []
        settings = replace(QUICK, variant=variant, transfer_weight=weight, steps=80)
        target = ROWS[LABELS == 0]
        train(SOURCE, target, settings, model, lambda _, *pair: pairs.append(pair))
        distance = symmetric_kl if variant is Variant.SKL_AE else mmd
        sides = zip(pairs[-1], (ROWS, target), strict=True)
        return distance(*(ae.encode(ae.scale(rows))[0][-1] for ae, rows in sides)).item()

    assert final_gap(1) < final_gap(0) / 2


def test_aligning_to_the_benign_class_clears_a_site_and_keeps_the_attacks(model):
    site = ROWS[LABELS == 1].copy()
    site[:, 3:] += 50
    site[:, 1] /= 3
    before = to_onnx(model)
    adapted = train(SOURCE, site, replace(QUICK, align_to_class=0), start=model)
    assert (model.predict_proba(site).argmax(axis=1) != 0).mean() > 0.5
    assert (adapted.predict_proba(site).argmax(axis=1) != 0).mean() < 0.05
    assert (adapted.predict_proba(ROWS).argmax(axis=1) == LABELS).mean() > 0.95
    assert to_onnx(model) == before


def test_rows_of_no_weight_are_never_drawn():
    weights = np.arange(300) < 150
    settings = replace(QUICK, steps=10)
    spoiled = np.where(weights, LABELS, 0)
    first, second = (train(Source(ROWS, y, weights), None, settings) for y in (LABELS, spoiled))
    assert to_onnx(first) == to_onnx(second)


@pytest.mark.parametrize(
    ("target", "changes", "cause"),
    [
        (ROWS[:, :4], {}, "not 5 columns"),
        (ROWS * np.nan, {}, "NaN"),
        (ROWS[:0], {}, "no rows"),
        (ROWS, {"align_to_class": 7}, "no rows"),
        (None, {"variant": Variant.MMD_AE}, "needs target rows"),
    ],
)
def test_unusable_rows_are_refused(target, changes, cause):
    with pytest.raises(ValueError, match=cause):
        train(SOURCE, target, replace(QUICK, **changes))


def test_weights_survive_their_file_and_train_on(model, tmp_path):
    model.save(tmp_path / "a.npz")
    loaded = Autoencoder.load(tmp_path / "a.npz")
    loaded.save(tmp_path / "b.npz")
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    first, second = (train(SOURCE, ROWS, replace(QUICK, steps=5), one) for one in (model, loaded))
    assert to_onnx(first) == to_onnx(second) != to_onnx(model)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2}, "has format 2"),
        ({"widths": [5, 10**9, 8, 3]}, "damaged"),
        ({"low": np.array([{}], dtype=object)}, "damaged"),
    ],
)
def test_foreign_weights_are_refused(model, tmp_path, changes, cause):
    path = tmp_path / "ae.npz"
    model.save(path)
    with np.load(path) as file:
        arrays = dict(file)
    np.savez(path, **arrays | changes)
    with pytest.raises(NadError, match=cause):
        Autoencoder.load(path)
