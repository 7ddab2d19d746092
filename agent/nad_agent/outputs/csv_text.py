"""Formats columns as CSV lines. Python's own formatting would take most of a replay's time."""

from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.nad_agent._c import Matrix, WritableBytes, i64, u64
from numpy.typing import NDArray

_PRECISION = cython.declare(cython.double, 1e11)  # 12 significant digits
_LARGEST = cython.declare(cython.double, 1e19)  # fits 64 bits
_NUMBER_BYTES = 40  # a sign, 19 digits, a point, 18 decimals and a comma


def csv_lines(columns: Sequence[NDArray[Any]]) -> bytes:
    """Text must need no quoting. Numbers keep 12 significant digits; NaN is an empty cell."""
    texts: list[list[str] | None] = [_as_text(column) for column in columns]
    numeric = [column for column, text in zip(columns, texts, strict=True) if text is None]
    numbers: Matrix = np.ascontiguousarray(np.array(numeric, float).T)
    rows: i64 = len(columns[0])
    room = rows * len(columns) * _NUMBER_BYTES + sum(sum(map(len, text)) for text in texts if text)
    buffer = np.empty(room, np.uint8)
    out: WritableBytes = buffer
    at: i64 = 0
    row: i64
    for row in range(rows):
        number: i64 = 0
        for text in texts:
            if text is None:
                at = _write_number(out, at, numbers[row, number])
                number += 1
            else:
                at = _write_text(out, at, text[row].encode())
            out[at] = 0x2C  # comma
            at += 1
        out[at - 1] = 0x0A
    return buffer[:at].tobytes()


def _as_text(column: NDArray[Any]) -> list[str] | None:
    if column.dtype.kind == "M":
        return [text.replace("T", " ") for text in np.datetime_as_string(column).tolist()]
    return column.tolist() if column.dtype.kind == "O" else None


@cython.cfunc
@cython.inline
def _write_text(out: WritableBytes, at: i64, text: bytes) -> i64:
    character: cython.int
    for character in text:
        out[at] = character
        at += 1
    return at


@cython.cfunc
@cython.inline
def _write_number(out: WritableBytes, at: i64, value: cython.double) -> i64:
    if value < 0:
        out[at] = 0x2D  # minus
        at += 1
        value = -value
    elif not value >= 0:
        return at
    if value >= _LARGEST:  # only damaged lengths come to this
        return _write_text(out, at, format(value, ".12g").encode())
    whole: u64 = cython.cast(u64, value)
    if whole == value:
        return _write_digits(out, at, whole, _digits(whole))
    places: cython.int = 0
    scale: u64 = 1
    while places < 18 and value * scale < _PRECISION:
        places += 1
        scale *= 10
    fraction: u64 = cython.cast(u64, (value - whole) * scale + 0.5)
    if fraction == scale:
        whole, fraction = whole + 1, 0
    at = _write_digits(out, at, whole, _digits(whole))
    if fraction == 0:
        return at
    while fraction % 10 == 0:
        fraction //= 10
        places -= 1
    out[at] = 0x2E  # point
    return _write_digits(out, at + 1, fraction, places)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _digits(value: u64) -> cython.int:
    count: cython.int = 1
    while value >= 10:
        value //= 10
        count += 1
    return count


@cython.cfunc
@cython.inline
def _write_digits(out: WritableBytes, at: i64, value: u64, count: cython.int) -> i64:
    place: i64
    for place in range(at + count - 1, at - 1, -1):
        out[place] = 0x30 + value % 10
        value //= 10
    return at + count
