"""What a command of `nad-ctl` is. Its module imports nothing heavy until it runs."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Command(NamedTuple):
    name: str
    summary: str  # one line of the help
    run: Callable[[Namespace], int | None]  # gets `state_dir` too; gives the exit status, or None
    arguments: Sequence[Callable[[ArgumentParser], None]] = ()  # each adds some
    details: str = ""  # for the command's own help
