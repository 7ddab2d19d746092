"""Guesses the classes of target rows from their nearest rows in the source.

A network's own guesses would only confirm its mistakes on attacks that the source lacks.
"""

from collections.abc import Sequence

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from nad_training.transfer.autoencoder import signed_log

_NEIGHBOURS = 5
_MOST_ROWS = 4096  # of a class, so that time grows with the target alone
_CHUNK_ROWS = 2048
_SPREAD_FLOOR = 0.1  # in a logarithm, a change of a tenth
_DISTANCE_FLOOR = 1e-3
_SHARPNESS = 4  # a class twice as far away is 16 times less likely


def pseudo_labels(
    by_class: Sequence[ArrayLike], target: ArrayLike, normal_class: int | None
) -> Tensor:
    """Each target row's class probabilities, given the source's raw rows of each class.

    A column's unit is its spread in the normal class, or else in the class where it varies least.
    Its spread over all rows would shrink the very columns that tell the classes apart.
    """
    logs = map(signed_log, by_class)
    known = {label: _thinned(rows) for label, rows in enumerate(logs) if len(rows)}
    spreads = {label: rows.std(dim=0, correction=0) for label, rows in known.items()}
    least = torch.stack(list(spreads.values())).amin(dim=0)
    unit = (least if normal_class is None else spreads[normal_class]) + _SPREAD_FLOOR
    scaled = signed_log(target) / unit
    distances = torch.full((len(scaled), len(by_class)), torch.inf)
    for label, rows in known.items():
        distances[:, label] = _distance_to_nearest(scaled, rows / unit)
    return (-_SHARPNESS * (distances + _DISTANCE_FLOOR).log()).softmax(dim=1)


def _thinned(rows: Tensor) -> Tensor:
    return rows[torch.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).round().long()]


def _distance_to_nearest(rows: Tensor, known: Tensor) -> Tensor:
    count = min(_NEIGHBOURS, len(known))
    centre = known.mean(dim=0)  # cdist subtracts squares, which loses digits far from the origin
    distances = torch.empty(len(rows))
    for start in range(0, len(rows), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        nearest = torch.cdist(rows[chunk] - centre, known - centre).topk(count, largest=False)
        distances[chunk] = nearest.values.mean(dim=1)
    return distances
