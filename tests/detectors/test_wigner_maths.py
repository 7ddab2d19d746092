import cmath
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import hilbert
from sklearn.decomposition import PCA

from nad_agent.detectors.latency import wigner
from nad_training.reproduce.wigner_rivals import outer_product_pca, stft

any_series = st.lists(st.floats(-100, 100, width=16), min_size=2, max_size=20).map(np.array)


def plain_wigner(series):
    z, n = hilbert(series), len(series)
    return [
        [
            sum(
                z[t + m] * z[t - m].conjugate() * cmath.exp(-2j * math.pi * k * m / n)
                for m in range(-n, n)
                if 0 <= t + m < n and 0 <= t - m < n
            )
            for k in range(n)
        ]
        for t in range(n)
    ]


@given(any_series)
def test_wigner_distribution_is_the_plain_formula(series):
    np.testing.assert_allclose(wigner.wigner_distribution(series), plain_wigner(series), atol=1e-7)


@given(any_series)
def test_summing_over_frequency_gives_the_power_at_each_time(series):
    power = wigner.wigner_distribution(series).mean(axis=-1)
    np.testing.assert_allclose(power, abs(hilbert(series)) ** 2, atol=1e-7)


@pytest.mark.parametrize("period", [4, 8, 32])
def test_a_tone_lies_in_its_own_column(period):
    tone = np.sin(2 * np.pi * np.arange(64) / period)
    assert wigner.wigner_distribution(tone)[32].argmax() == 128 // period
    assert abs(stft(tone, width=16)[32]).argmax() == 64 // period


@given(any_series, st.integers(2, 24))
def test_stft_is_the_plain_formula(series, frequencies):
    expected = [
        [
            sum(
                value * cmath.exp(-((u - t) ** 2) / 18 - 2j * math.pi * k * u / frequencies)
                for u, value in enumerate(series)
            )
            for k in range(frequencies // 2 + 1)
        ]
        for t in range(len(series))
    ]
    np.testing.assert_allclose(stft(series, 3, frequencies), expected, atol=1e-8)


@given(any_series)
def test_singular_values_are_roots_of_the_eigenvalues(series):
    picture = wigner.wigner_distribution(series)
    eigenvalues = np.linalg.eigvalsh(picture @ picture.T)[::-1]
    np.testing.assert_allclose(
        wigner.singular_values(picture) ** 2, eigenvalues, atol=1e-9 * eigenvalues[0]
    )


def test_outer_product_pca_matches_scikit_learn():
    series = np.random.default_rng(0).lognormal(size=40)
    pca = PCA(2)
    expected = pca.fit_transform(np.outer(series, series))
    scores, variance = outer_product_pca(series)
    np.testing.assert_allclose(scores, expected[:, 0])
    np.testing.assert_allclose(pca.explained_variance_, [variance, 0], atol=1e-9)


@pytest.mark.parametrize("transform", [wigner.wigner_distribution, stft, wigner.unit_length])
def test_a_stack_gives_what_each_window_gives(transform):
    stack = np.random.default_rng(0).normal(size=(3, 16))
    np.testing.assert_allclose(transform(stack), [transform(row) for row in stack], atol=1e-12)


def test_unit_length_keeps_zeros():
    assert wigner.unit_length(np.array([[3.0, 4], [0, 0]])).tolist() == [[0.6, 0.8], [0, 0]]
