"""Reads one delimited text file."""

import bz2
import csv
import difflib
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import Any, TextIO

import numpy as np
import pandas as pd

from nad_agent.errors import NadError, UsageError
from nad_training.tables.names import key, some, tidy

_OPENERS: dict[str, Callable[..., TextIO]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DELIMITERS = ",;\t|"
_LINES_TO_SNIFF = 50
_MISSING = frozenset(("", "-", "?", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#num!"))
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]*,\d+(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DRESSED_NUMBER = re.compile(r"[-+\u2212($€]*\d+([,' ]\d+)*(\.\d+)?(,\d+)? ?[%)$€]?")


@dataclass(frozen=True)
class Table:
    """A file's cells as text, indexed by line number, with notes on what was passed over."""

    path: Path
    cells: pd.DataFrame
    decimal_comma: bool
    notes: list[str]

    def find(self, name: str) -> str | None:
        """The column of that name, however it is spelled here."""
        wanted = key(name)
        return next((column for column in self.cells.columns if key(column) == wanted), None)

    def require(self, name: str) -> str:
        if (column := self.find(name)) is not None:
            return column
        columns = {key(column): column for column in self.cells.columns}
        close = difflib.get_close_matches(key(name), columns, n=1)
        names = some(list(columns.values())[::-1])
        hint = (
            f"did you mean {columns[close[0]]!r}?" if close else f"from the right, it has {names}"
        )
        raise UsageError(f"{self.path} has no column {name!r}; {hint}")

    def text(self, name: str) -> "pd.Series[str]":
        """A column as tidy text. Cells that stand for "no value" are NaN."""
        column = self.cells[self.require(name)]
        values = [None if _is_missing(cell) else tidy(cell) for cell in column.cat.categories]
        return pd.Series(np.array(values, object)[column.cat.codes], column.index, dtype=object)

    def values(self, name: str) -> "pd.Series[float] | pd.Series[str]":
        """A column as numbers, or as text if most of it is. A mixture is a fault in the file."""
        column = self.cells[self.require(name)]
        cells, codes = column.cat.categories.tolist(), column.cat.codes.to_numpy()
        numbers = [self.number(cell) for cell in cells]
        parsed = np.array(numbers, float)[codes]
        unread = np.array([number is None for number in numbers])[codes]
        if not unread.any():
            return pd.Series(parsed, column.index)
        dressed = np.array([bool(_DRESSED_NUMBER.fullmatch(tidy(cell))) for cell in cells])[codes]
        if (~np.isnan(parsed) | dressed).sum() <= (unread & ~dressed).sum():
            return self.text(name)
        line = column.index[int(unread.argmax())]
        mark = "comma" if self.decimal_comma else "point"
        raise NadError(
            f"{self.path}, line {line}: {column[line][:40]!r} in column {name!r} is not a plain "
            f"number with a decimal {mark}; correct it, or leave the column out with --drop"
        )

    def number(self, cell: str) -> float | None:
        """NaN for a missing value, and None for text."""
        if self.decimal_comma:
            if "." in cell:  # it may mark thousands
                return None
            cell = cell.replace(",", ".")
        try:
            return float(cell)
        except ValueError:
            return np.nan if _is_missing(cell) else None


def read_table(path: Path) -> Table:
    opener = _OPENERS.get(path.suffix.lower(), open)
    try:
        # Stray bytes become escapes, so two labels that differ only in them stay apart.
        with opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace") as file:
            delimiter, title_lines = _layout(path, list(islice(file, _LINES_TO_SNIFF)))
            file.seek(0)
            cells = pd.read_csv(
                file,
                sep=delimiter,
                header=None,
                skiprows=title_lines,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            ).astype("category")  # each distinct cell is then parsed once
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise NadError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise NadError(f"{path}: {tidy(str(error).rpartition('error: ')[2])}") from error

    cells.index += title_lines + 1
    notes = [f"{path.name}: the header is on line {title_lines + 1}"] if title_lines else []
    header = [tidy(name) for name in cells.iloc[0]]
    cells = _data_rows(cells)
    if cells.empty:
        raise NadError(f"{path} has a header but no rows")
    cells = _name_columns(cells, header, path, notes)
    return Table(path, cells, _has_decimal_commas(cells, delimiter), notes)


def _is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def _layout(path: Path, lines: list[str]) -> tuple[str, int]:
    """The delimiter, and how many lines of title come before the header."""
    if not any(line.strip() for line in lines):
        raise NadError(f"{path} is empty")
    if any("\0" in line for line in lines):
        raise NadError(f"{path} is not UTF-8 text; save it as CSV UTF-8 (.csv, .gz, .bz2 or .xz)")
    layouts = []
    for delimiter in _DELIMITERS:
        widths = [
            max((number for number, cell in enumerate(row, 1) if cell), default=0)
            for row in csv.reader(lines, delimiter=delimiter)
        ]
        usual = median_high([width for width in widths if width] or [0])
        if usual > 1:
            header = next(n for n, width in enumerate(widths) if width > max(1, usual / 2))
            layouts.append((header, -widths[header], delimiter))
    if not layouts:
        raise NadError(f"{path} has no columns separated by commas, semicolons, tabs or bars")
    # The earliest, widest header decides: below it, decimal commas can outnumber semicolons.
    header, _, delimiter = min(layouts)
    return delimiter, header


def _data_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """Without empty rows, the header, and the copies of it that joining files leaves."""
    empty, header = np.ones((2, len(cells)), bool)
    for _, column in cells.items():
        text, codes = column.cat.categories.str.strip(" \t\ufeff"), column.cat.codes.to_numpy()
        empty &= (text == "")[codes]
        header &= (text == text[codes[0]])[codes]
    return cells[~(empty | header)]


def _name_columns(
    cells: pd.DataFrame, header: list[str], path: Path, notes: list[str]
) -> pd.DataFrame:
    """Name the columns. A repeat is dropped if its cells are the same, and else numbered."""
    columns: dict[str, pd.Series[Any]] = {}
    names: dict[str, str] = {}
    for number, given in enumerate(header):
        column = cells[number].cat.remove_unused_categories()
        if not given and all(map(_is_missing, column.cat.categories)):
            continue
        name = stem = given or f"Unnamed: {number}"
        first = names.get(key(re.sub(r"\.\d+$", "", name)))  # pandas saves a repeat as NAME.1
        if first is not None and column.tolist() == columns[first].tolist():
            notes.append(f"{path.name}: column {first!r} is there twice, and is used once")
            continue
        repeats = 0
        while key(name) in names:
            repeats += 1
            name = f"{stem}.{repeats}"
        names[key(name)] = name
        columns[name] = column
    return pd.DataFrame(columns)


def _has_decimal_commas(cells: pd.DataFrame, delimiter: str) -> bool:
    """Where 1,234 is all there is to go by, only semicolons settle it."""
    return any(
        _DECIMAL_COMMA.fullmatch(cell.strip())
        and (delimiter == ";" or not _THOUSANDS.fullmatch(cell))
        for _, column in cells.items()
        for cell in column.cat.categories
        if "," in cell
    )
