"""Finds the public data sets in the folder given as `--data`."""

from pathlib import Path

from nad_agent.errors import NadError
from nad_training.tables.reading import Table, read_table


def read_tables(data: Path, name: str) -> list[Table]:
    """The tables in the data set's own folder, in order of name."""
    paths = sorted((data / name).glob("[!.]*.csv*"))
    if not paths:
        raise NadError(f"{data / name} holds no .csv or .csv.gz table")
    return [read_table(path) for path in paths]
