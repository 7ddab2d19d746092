"""Time-frequency pictures of a series and their factorisations, after Chountasis et al. (2021).

Every function works on the last axis or two, so a stack of windows costs one call.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]


def analytic_signal(series: Floats) -> Complexes:
    """The series without its negative frequencies. Its real part is the series."""
    length = series.shape[-1]
    spectrum = np.fft.rfft(series)
    spectrum[..., 1 : (length + 1) // 2] *= 2
    return np.fft.ifft(spectrum, length)


def wigner_distribution(series: Floats) -> Floats:
    """The Wigner distribution of the series' analytic signal z, as [..., time, frequency].

    W[t, k] is the sum over m of z[t + m] conj(z[t - m]) exp(-2 pi i k m / N), with z zero outside
    its N samples. Column k is k / 2N cycles per sample; a period of exactly 2 folds onto column 0.
    The analytic signal keeps every other frequency from aliasing.
    """
    signal = analytic_signal(series)
    length = series.shape[-1]
    later, earlier, inside = _lag_pairs(length)
    products = signal[..., later] * signal.conj()[..., earlier] * inside
    return np.fft.hfft(products, length)  # negative lags are the conjugates of these


def singular_values(picture: Floats | Complexes) -> Floats:
    """The singular values of each matrix, largest first."""
    return np.linalg.svdvals(picture).astype(np.float64, copy=False)


def unit_length(vectors: Floats) -> Floats:
    """Each vector scaled to length 1, which leaves its shape alone. Zeros stay zeros."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Floats = vectors / np.where(length > 0, length, 1)
    return scaled


@lru_cache(maxsize=8)
def _lag_pairs(length: int) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
    """The indices t + m and t - m for each time and lag, and whether both lie in the series."""
    time, lag = np.ogrid[:length, : length // 2 + 1]
    inside = (lag <= time) & (time + lag < length)
    return (time + lag) * inside, (time - lag) * inside, inside
