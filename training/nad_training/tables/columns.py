"""Decides which columns would give the answer away."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nad_agent.errors import UsageError
from nad_training.tables.names import key

IDENTIFIER = "identifier"
OTHER_LABEL = "another label"

_END = r"(src|dst|dest|source|destination|s|d|(l4|ipv4|ipv6) (src|dst))"
_BY_NAME = {
    IDENTIFIER: re.compile(
        rf"{_END} ?(ip|ip addr|addr|address|mac|port)|id\.(orig|resp) [hp]|ip|mac|port"
        r"|(.+ )?u?id|index|no\.?|unnamed: \d+|pkseqid"
        r"|timestamp|date|time|datetime|ts|stime|ltime|(start|end) ?time"
    ),
    OTHER_LABEL: re.compile(
        r"(.+[ -])?(label|class|category)|target|attack( cat| type| name)?|(sub ?)?cat|subcategory"
        r"|difficulty( level)?|is attack|malicious"
    ),
    # In N-BaIoT, a stream's first gap is measured from 1970, and so tells the day of capture.
    "holds the time of capture": re.compile(r"hh jit .+"),
}
_MOST_TEXT_VALUES = 1000


@dataclass(frozen=True)
class Choice:
    """The label column, and patterns of columns to leave out or to use in any case."""

    label: str
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()

    def check(self, columns: list[str]) -> None:
        for flag, patterns in (("--drop", self.drop), ("--keep", self.keep)):
            for pattern in patterns:
                if not any(_matches(column, (pattern,)) for column in columns):
                    raise UsageError(f"{flag} {pattern!r} matches no column")

    def reason_by_name(self, column: str) -> str | None:
        """Why to leave the column out, if its name says so."""
        if _matches(column, self.drop):
            return "dropped on request"
        if _matches(column, self.keep):
            return None
        name = re.sub(r"\.\d+$", "", key(column))
        if name == key(self.label):
            return OTHER_LABEL
        return next((reason for reason, names in _BY_NAME.items() if names.fullmatch(name)), None)

    def reason_by_content(self, values: "pd.Series[Any]", labels: "pd.Series[str]") -> str | None:
        """Why to leave the column out, if its cells say so."""
        distinct = values.nunique()
        if distinct == 0:
            return "empty"
        if _matches(str(values.name), self.keep):
            return None
        is_text = values.dtype == object
        if is_text and distinct > min(_MOST_TEXT_VALUES, len(values) / 2):
            return IDENTIFIER
        if not is_text and np.array_equal(values, values.iloc[0] + np.arange(len(values))):
            return IDENTIFIER
        if is_text or distinct == labels.nunique():
            tells_class = labels.groupby(values, dropna=False).nunique().max() == 1
            return OTHER_LABEL if tells_class else None
        return None


def _matches(column: str, patterns: tuple[str, ...]) -> bool:
    expressions = (re.escape(key(pattern)).replace(r"\*", ".*") for pattern in patterns)
    return any(re.fullmatch(expression, key(column)) for expression in expressions)
