"""Gradient boosting that stays quick when rows have weights."""

# ruff: noqa: N803  (scikit-learn names its input X)

from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

_BINS = 255


class BinnedBoosting(HistGradientBoostingClassifier):  # type: ignore[misc]
    """Boosts on bin numbers. A value is in bin `k` or a lower one if it is at most `edges_[k]`.

    Given weights, scikit-learn 1.9 sorts a column once for each of its bin edges, which takes
    longer than all the trees. It leaves a column of few values as it is.
    """

    def fit(
        self,
        X: NDArray[np.float32],
        y: NDArray[np.intp],
        sample_weight: NDArray[np.float64] | None = None,
    ) -> Self:
        self.edges_ = [_edges(column) for column in X.T]
        super().fit(self._bins(X), y, sample_weight)
        return self

    def predict_proba(self, X: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.asarray(super().predict_proba(self._bins(X)))

    def predict(self, X: NDArray[np.float32]) -> NDArray[np.intp]:
        return np.asarray(super().predict(self._bins(X)))

    def _bins(self, x: NDArray[np.float32]) -> NDArray[np.uint8]:
        columns = zip(self.edges_, x.T, strict=True)
        return np.column_stack([edges.searchsorted(one).astype(np.uint8) for edges, one in columns])


def _edges(column: NDArray[np.float32]) -> NDArray[np.float64]:
    """Points half-way between neighbouring values: all of them, or those at the quantiles."""
    values, counts = np.unique(column.astype(np.float64), return_counts=True)
    between = (values[:-1] + values[1:]) / 2
    if len(values) <= _BINS:
        return between
    at_quantile = counts.cumsum().searchsorted(np.arange(1, _BINS) * len(column) / _BINS)
    return np.unique(between.take(at_quantile, mode="clip"))
