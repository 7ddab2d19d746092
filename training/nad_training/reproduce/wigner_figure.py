"""The Wigner-SVD paper's plots of one series, on one sheet."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from nad_agent.detectors.latency import wigner
from nad_agent.detectors.latency.wigner import Floats
from nad_training.reproduce.wigner_rivals import outer_product_pca, stft
from nad_training.results import Results

# As in the paper: 244 normal samples, then 256 under attack.
_ONSET = 244
ATTACK_ROWS = 256
_LENGTH = _ONSET + ATTACK_ROWS
NORMAL_ROWS = 3 * _LENGTH
_STFT_FREQUENCIES = 256
_COLOUR_RANGE = 1e4


def draw(results: Results, name: str, unit: str, normal: Floats, attack: Floats) -> None:
    """Normal traffic on the left, and on the right a later stretch in which the attack sets in.

    A third stretch, all normal, shows how large the differences are with no attack.
    """
    first, second, control = normal[:NORMAL_ROWS].reshape(3, _LENGTH)
    series = np.array([first, np.r_[second[:_ONSET], attack[:ATTACK_ROWS]], control])
    distribution = wigner.wigner_distribution(series)
    with results.figure(name, 11, 12) as figure:
        figure.suptitle(name)
        times, spectra, stfts, wigners, (svd, pca) = figure.subplots(5, 2)
        for side, title in enumerate(("normal", f"attack from connection {_ONSET}")):
            times[side].plot(series[side], linewidth=0.7)
            times[side].set(title=f"Series: {title}", xlabel="connection", ylabel=unit)
            spectra[side].plot(np.fft.rfftfreq(_LENGTH), np.fft.rfft(series[side]).real, lw=0.7)
            spectra[side].set(title="Fourier transform, real part", xlabel="cycles per connection")
        _pictures(list(stfts), np.abs(stft(series[:2], frequencies=_STFT_FREQUENCIES)), "STFT")
        _pictures(list(wigners), abs(distribution[:2]), "Wigner distribution")

        _differences(svd, wigner.singular_values(distribution))
        svd.set(title="Wigner singular values, less the normal ones", xlabel="rank", xscale="log")
        _differences(pca, outer_product_pca(series)[0])
        pca.set(title="First principal component, less the normal one", xlabel="connection")


def _differences(axes: Axes, measures: Floats) -> None:
    normal, attack, control = measures
    positions = np.arange(1, len(normal) + 1)
    axes.plot(positions, attack - normal, linewidth=0.8, label="with the attack")
    axes.plot(positions, control - normal, linewidth=0.8, label="other normal traffic", alpha=0.7)
    axes.legend()


def _pictures(panels: list[Axes], sizes: Floats, title: str) -> None:
    """Two time-frequency pictures on one logarithmic colour scale."""
    top = sizes.max() or 1.0
    scale = LogNorm(top / _COLOUR_RANGE, top)
    for axes, size in zip(panels, sizes.clip(top / _COLOUR_RANGE), strict=True):
        image = axes.imshow(
            size.T, norm=scale, origin="lower", aspect="auto", extent=(0, _LENGTH, 0, 0.5)
        )
        axes.set(title=f"{title}, magnitude", xlabel="connection", ylabel="cycles per connection")
    panels[-1].figure.colorbar(image, ax=panels[-1])
