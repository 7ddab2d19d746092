"""The two methods with which Chountasis et al. compare Wigner-SVD."""

import numpy as np

from nad_agent.detectors.latency.wigner import Complexes, Floats


def stft(series: Floats, width: float = 5.0, frequencies: int | None = None) -> Complexes:
    """The short-time Fourier transform at every sample, as [..., time, frequency].

    The window is a Gaussian with a deviation of `width` samples. Column k is k / `frequencies`
    cycles per sample, up to one half; `frequencies` defaults to the length of the series.
    """
    time = np.arange(series.shape[-1])
    frequencies = frequencies or len(time)
    windows = np.exp(-0.5 * ((time - time[:, None]) / width) ** 2)
    waves = np.exp(-2j * np.pi * np.outer(time, np.arange(frequencies // 2 + 1)) / frequencies)
    transform: Complexes = (series[..., None, :] * windows) @ waves
    return transform


def outer_product_pca(series: Floats) -> tuple[Floats, Floats]:
    """PCA of the outer product of a series with itself: the rows' first scores, and their variance.

    Each centred row is a multiple of the series, so the series is the only principal axis and no
    decomposition is needed. All later components are zero.
    """
    length = np.linalg.norm(series, axis=-1, keepdims=True)
    scores = (series - series.mean(axis=-1, keepdims=True)) * length
    return scores, scores.var(axis=-1, ddof=1)
