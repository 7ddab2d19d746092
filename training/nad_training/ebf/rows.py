"""The stack's training rows: their weights, repeats and folds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array


class WeightedRows(NamedTuple):
    x: NDArray[np.floating[Any]]
    y: NDArray[np.intp]
    weight: NDArray[np.float64]
    group: NDArray[np.intp] | None


def check_weights(weights: ArrayLike | None, count: int) -> NDArray[np.float64]:
    if weights is None:
        return np.ones(count)
    weight: NDArray[np.float64] = check_array(weights, ensure_2d=False, dtype=np.float64)
    if weight.shape != (count,):
        raise ValueError(f"sample_weight has shape {weight.shape}, not {(count,)}")
    if weight.min() < 0 or weight.max() == 0:
        raise ValueError("sample_weight must not be negative or all zero")
    return weight


def merge_repeats(rows: WeightedRows) -> WeightedRows:
    """Each distinct row once, in a fixed order, with its copies' weight. Weights average 1."""
    parts = [rows.x, rows.y[:, None]] + ([] if rows.group is None else [rows.group[:, None]])
    raw = np.hstack([np.ascontiguousarray(part).view(np.uint8) for part in parts])
    keys = raw.view(f"V{raw.shape[1]}").ravel()
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    weight = np.bincount(copy_of, rows.weight)
    group = None if rows.group is None else rows.group[first]
    return WeightedRows(rows.x[first], rows.y[first], weight / weight.mean(), group)


def assign_folds(rows: WeightedRows, folds: int, seed: int) -> NDArray[np.intp]:
    """Each row's fold. Groups, or else rows, are dealt out in turn, class by class.

    A group counts under its rarest class, so that the groups which hold that class are spread.
    """
    group = np.arange(len(rows.y)) if rows.group is None else rows.group
    count = group.max() + 1
    if count < 2:
        raise ValueError("out-of-fold probabilities need two groups or more")
    groups_with_class = [len(np.unique(group[rows.y == code])) for code in range(rows.y.max() + 1)]
    rank = np.argsort(np.argsort(groups_with_class, stable=True))
    rarest = np.full(count, len(rank))
    np.minimum.at(rarest, group, rank[rows.y])
    order = np.lexsort((np.random.default_rng(seed).permutation(count), rarest))
    fold: NDArray[np.intp] = np.argsort(order)[group] % folds
    return fold
