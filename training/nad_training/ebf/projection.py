"""Principal components of standardised columns."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler


class Projection(NamedTuple):
    """Scaling and PCA as one affine map."""

    matrix: NDArray[np.float64]
    offset: NDArray[np.float64]

    @classmethod
    def fit(cls, training_rows: NDArray[np.float32], components: int) -> Self:
        scaler = StandardScaler()
        scaled = scaler.fit_transform(training_rows.astype(np.float64))
        axes = PCA(components, svd_solver="covariance_eigh").fit(scaled).components_
        matrix = (axes / scaler.scale_).T
        return cls(matrix, -scaler.mean_ @ matrix)

    def apply(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        return (rows @ self.matrix + self.offset).astype(np.float32)
