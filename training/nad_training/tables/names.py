"""Tidies the names of columns and classes."""

import re
import unicodedata

# CIC-IDS2017 has a Windows-1252 dash in its labels, and each copy has garbled it in its own way.
_DASH = re.compile(r" (?:\ufffd|\x96|\\x96|\u2013|ï¿½|â€“) ")


def tidy(text: str) -> str:
    """Printable text with single spaces, safe to show in a terminal."""
    text = unicodedata.normalize("NFKC", _DASH.sub(" - ", text))
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def key(name: str) -> str:
    """What all spellings of a column's name share: `Flow ID`, ` flow_id`."""
    return tidy(name.replace("_", " ")).casefold()


def some(names: list[str], most: int = 8) -> str:
    """A list short enough for a one-line message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(name[:40] for name in names[:most]) + more
