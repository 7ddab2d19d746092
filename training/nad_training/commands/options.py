"""Options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from nad_agent.detectors.attacks import MODELS


def whole_number(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most}")
        return int(text)

    return parse


def add_number(
    parser: argparse.ArgumentParser, flag: str, default: int, meaning: str, least: int = 1
) -> None:
    parser.add_argument(
        flag,
        type=whole_number(least),
        default=default,
        metavar="N",
        help=f"{meaning} (default: {default})",
    )


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder to write")
    add_number(parser, "--seed", 0, "seed of every random choice", least=0)


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs",
        type=whole_number(1),
        default=-1,
        metavar="N",
        help="processes to use (default: one for each core)",
    )
    parser.add_argument(
        "--cluster", metavar="tcp://HOST:PORT", help="run the parallel work on this Dask scheduler"
    )


def add_models_option(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--models",
        type=Path,
        default=MODELS,
        metavar="DIR",
        help=f"{meaning} (default: the shipped ones)",
    )


def add_steps_option(parser: argparse.ArgumentParser) -> None:
    add_number(parser, "--steps", 1000, "batches of 100 rows to train on")


def add_column_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label", required=True, metavar="COLUMN", help="the column of classes")
    for flag, meaning in {
        "--drop": "leave out this column too",
        "--keep": "use this column although it looks like an identifier or a label",
    }.items():
        parser.add_argument(
            flag,
            action="append",
            default=[],
            metavar="COLUMN",
            help=f"{meaning}; may repeat, and * matches any text",
        )
