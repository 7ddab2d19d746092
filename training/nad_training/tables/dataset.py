"""Joins tables into features and labels that are fit to train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nad_agent.errors import NadError
from nad_training.tables.columns import Choice
from nad_training.tables.names import some
from nad_training.tables.reading import Table

FEWEST_ROWS = 20
FEWEST_ROWS_OF_A_CLASS = 5
MOST_CLASSES = 100


@dataclass(frozen=True)
class Dataset:
    features: pd.DataFrame
    """Columns of floats or of text."""
    labels: NDArray[np.str_]
    left_out: dict[str, str]
    """Each unused column, and why."""
    notes: list[str]

    def account(self) -> str:
        """What was read, and what was not used."""
        lines = [f"{len(self.labels):,} rows, {self.features.shape[1]} columns used", *self.notes]
        for reason in dict.fromkeys(self.left_out.values()):
            names = [name for name, why in self.left_out.items() if why == reason]
            lines.append(f"Left out ({reason}): {', '.join(names)}")
        return "\n".join(f"- {line}" for line in lines)


def load_dataset(tables: Sequence[Table], choice: Choice) -> Dataset:
    """The labelled rows of all the tables, which must have the same features."""
    labels = _same_spelling(pd.concat([read_labels(table, choice.label) for table in tables]))
    labels = labels.reset_index(drop=True)
    notes = [note for table in tables for note in table.notes]
    if unlabelled := labels.isna().sum():
        notes.append(f"Rows left out because they have no label: {unlabelled:,}")
    labels = labels.dropna()
    _check_classes(labels, some([str(table.path) for table in tables]), choice.label)

    choice.check([column for table in tables for column in table.cells.columns])
    left_out: dict[str, str] = {}
    names: list[str] = []
    for table in tables:
        for column in table.cells.columns.drop(table.require(choice.label)):
            if reason := choice.reason_by_name(column):
                left_out[column] = reason
            elif table is tables[0] or tables[0].find(column) is None:
                names.append(column)

    features = read_features(tables, names).loc[labels.index]
    for name in names:
        if reason := choice.reason_by_content(features[name], labels):
            left_out[name] = reason
            del features[name]
    if features.columns.empty:
        reasons = some([f"{name} ({reason})" for name, reason in left_out.items()])
        raise NadError(f"no column is left to learn from; --keep brings one back: {reasons}")
    if gaps := (~np.isfinite(features.select_dtypes("number").to_numpy(float))).sum():
        notes.append(f"Empty or infinite numbers, which get their column's median: {gaps:,}")
    return Dataset(features.reset_index(drop=True), labels.to_numpy(str), left_out, notes)


def read_features(tables: Sequence[Table], names: Sequence[str]) -> pd.DataFrame:
    """Those columns of every table, one table below the other."""
    for table in tables:
        if missing := [name for name in names if table.find(name) is None]:
            raise NadError(f"{table.path} lacks columns that another table has: {some(missing)}")
    return pd.DataFrame({name: _joined_column(tables, name) for name in names}, _index(tables))


def read_labels(table: Table, column: str) -> "pd.Series[str]":
    """A table's labels, with 1, 1.0 and 1,0 as one."""
    labels = table.text(column)
    numbers = {label: table.number(label) for label in labels.dropna().unique()}
    spelling = {label: label if n is None else f"{n:.15g}" for label, n in numbers.items()}
    return labels.map(spelling).astype(object)


def held_out_fifth(labels: NDArray[Any], seed: int) -> NDArray[np.bool_]:
    """A random fifth of each class. A class of one or two rows is all kept for training."""
    rng = np.random.default_rng(seed)
    held_out = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        held_out[rng.choice(rows, round(len(rows) / 5), replace=False)] = True
    return held_out


def _index(tables: Sequence[Table]) -> pd.RangeIndex:
    return pd.RangeIndex(sum(len(table.cells) for table in tables))


def _joined_column(tables: Sequence[Table], name: str) -> "pd.Series[Any]":
    parts = [table.values(name) for table in tables]
    paths = {
        part.dtype == object: table.path
        for part, table in zip(parts, tables, strict=True)
        if part.notna().any()
    }
    if len(paths) == 2:
        raise NadError(f"column {name!r} holds text in {paths[True]} but numbers in {paths[False]}")
    return pd.concat(parts, ignore_index=True)


def _same_spelling(labels: "pd.Series[str]") -> "pd.Series[str]":
    """Labels that differ only in case take the commonest form."""
    commonest: dict[str, str] = {}
    forms = [str(label) for label in labels.value_counts().index]
    return labels.map({form: commonest.setdefault(form.casefold(), form) for form in forms})


def _check_classes(labels: "pd.Series[str]", files: str, column: str) -> None:
    counts = labels.value_counts()
    if len(labels) < FEWEST_ROWS:
        fault = f"too few rows: {len(labels)} have a label, and training needs {FEWEST_ROWS}"
    elif len(counts) == 1:
        fault = f"column {column!r} holds a single class, {counts.index[0]!r}; training needs two"
    elif len(counts) > MOST_CLASSES:
        fault = f"column {column!r} holds {len(counts):,} classes, and the limit is {MOST_CLASSES}"
    elif counts.iloc[1] < FEWEST_ROWS_OF_A_CLASS:
        fault = (
            f"too few rows of class {counts.index[1]!r}: it has {counts.iloc[1]}, "
            f"and training needs two classes of {FEWEST_ROWS_OF_A_CLASS}"
        )
    else:
        return
    raise NadError(f"{files}: {fault}")
