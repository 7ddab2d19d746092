from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import euclidean
from scipy.stats import entropy
from sklearn.neighbors import NearestNeighbors

from nad_agent.errors import NadError
from nad_training.cli import main
from nad_training.transfer.autoencoder import Autoencoder
from nad_training.transfer.export import to_onnx
from nad_training.transfer.losses import mmd, symmetric_kl
from nad_training.transfer.pseudo_labels import pseudo_labels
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


@pytest.mark.parametrize("normal_class", [None, 0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_pseudo_labels_agree_with_scikit_learn(seed, normal_class):
    rng = np.random.default_rng(seed)
    logs = [8 + rng.normal(size=(count, 4)) * rng.random(4) for count in (200, 1, 30)]
    target = 8 + rng.normal(size=(2100, 4))
    spreads = np.array([rows.std(axis=0) for rows in logs])
    unit = 0.1 + (spreads.min(axis=0) if normal_class is None else spreads[normal_class])
    finders = [NearestNeighbors(n_neighbors=min(5, len(rows))).fit(rows / unit) for rows in logs]
    distances = np.array([finder.kneighbors(target / unit)[0].mean(axis=1) for finder in finders])
    odds = (distances.T + 1e-3) ** -4
    guesses = pseudo_labels([np.expm1(rows) for rows in logs], np.expm1(target), normal_class)
    np.testing.assert_allclose(guesses, odds / odds.sum(axis=1, keepdims=True), atol=1e-3)


def test_pseudo_labels_bear_repeated_rows_and_a_class_without_rows():
    row = np.full((1, 5), 1e9)
    guesses = pseudo_labels([ROWS, ROWS[:0], row.repeat(5000, axis=0)], row, None)
    np.testing.assert_allclose(guesses, [[0, 0, 1]], atol=1e-6)


def test_pseudo_labels_teach_an_attack_that_the_source_lacks():
    """The source's floods have small packets, and the target's have large ones."""
    rng = np.random.default_rng(0)
    attack = np.arange(400) % 2

    def device(flood_size):
        rate = rng.normal(2 + 3 * attack[:, None], 0.05, (400, 1))
        sizes = np.where(attack[:, None], flood_size, rng.uniform(5, 7, (400, 1)))
        return np.exp(np.c_[rate, sizes + rng.normal(0, 0.05, (400, 6))])

    source, target = Source(device(4), attack), device(7)
    settings = replace(QUICK, variant=Variant.PSEUDO_LABEL_AE, normal_class=0)
    alone, taught = (train(source, rows, settings).predict_proba(target) for rows in (None, target))
    assert (alone.argmax(axis=1) == attack).mean() < 0.6
    assert (taught.argmax(axis=1) == attack).mean() > 0.95


def test_without_a_target_the_product_variants_are_one_model(model):
    alone = train(SOURCE, None, replace(QUICK, variant=Variant.PSEUDO_LABEL_AE))
    assert to_onnx(alone) == to_onnx(model)


@pytest.mark.parametrize("variant", [Variant.MMD_AE_TIED, Variant.PSEUDO_LABEL_AE])
def test_rows_of_no_weight_are_never_drawn(variant):
    weights = np.arange(300) < 150
    settings = replace(QUICK, variant=variant, steps=10)
    spoiled = np.where(weights, LABELS, 0)
    first, second = (train(Source(ROWS, y, weights), ROWS, settings) for y in (LABELS, spoiled))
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


def test_the_command_refuses_an_alignment_that_it_would_ignore(tmp_path, capsys):
    command = "transfer --source s --target t --label y --method pseudo-label-ae --align-to benign"
    assert main([*command.split(), "--out", str(tmp_path)]) == 2
    assert "pseudo-label-ae aligns nothing" in capsys.readouterr().err
