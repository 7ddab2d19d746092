"""Makes a float32 matrix of a table's features. All that it learns comes from the training rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MOST_CATEGORIES = 32


class Encoder:
    """A text column becomes a 0/1 column, `NAME=value`, for each of its commonest values.

    Empty and infinite cells get their column's median, which `fill` holds.
    """

    def __init__(self, training_rows: pd.DataFrame) -> None:
        self._inputs: list[tuple[str, str | None]] = []
        for name in training_rows.columns:
            column = training_rows[name]
            if column.dtype == object:
                counts = _folded(column).value_counts().sort_index()
                common = sorted(counts.nlargest(MOST_CATEGORIES).index)
                self._inputs += [(name, value) for value in common]
            else:
                self._inputs.append((name, None))
        self.names = [name if value is None else f"{name}={value}" for name, value in self._inputs]
        known = (column[np.isfinite(column)] for column in self._with_gaps(training_rows).T)
        self.fill = np.array(
            [np.median(column.astype(float)) if len(column) else 0 for column in known], np.float32
        )

    def transform(self, rows: pd.DataFrame) -> NDArray[np.float32]:
        matrix = self._with_gaps(rows)
        return np.where(np.isfinite(matrix), matrix, self.fill)

    def _with_gaps(self, rows: pd.DataFrame) -> NDArray[np.float32]:
        text_columns = {name for name, value in self._inputs if value is not None}
        text = {name: _folded(rows[name]) for name in text_columns}
        matrix = np.empty((len(rows), len(self._inputs)), np.float32)
        with np.errstate(over="ignore"):  # beyond float32 is infinite, and so missing
            for number, (name, value) in enumerate(self._inputs):
                matrix[:, number] = rows[name] if value is None else text[name] == value
        return matrix


def _folded(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.map(str.casefold, na_action="ignore").astype("category")
