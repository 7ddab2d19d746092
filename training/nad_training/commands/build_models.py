"""`nad-train build-models`"""

import argparse
from pathlib import Path

from nad_training.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="DIR",
        help="folder of captures with a manifest.csv; only its `train` split is read",
    )
    options.add_run_options(parser)
    options.add_number(parser, "--lab-count", 50, "generated captures of each lab scenario")
    options.add_number(parser, "--steps", 16_000, "batches to train AE2 on")
    parser.add_argument(
        "--validate",
        action="store_true",
        help="also train with whole sources left out, and score those at several thresholds",
    )
    options.add_jobs_option(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from nad_training.corpus.cases import CLASSES, lab_cases, real_cases
    from nad_training.corpus.catalogue import read_catalogue
    from nad_training.corpus.rows import build_table
    from nad_training.results import Results
    from nad_training.shipped.training import Effort, fit, write
    from nad_training.shipped.validation import validate

    entries = read_catalogue(args.data, "train")
    results, effort = Results(args.out, args.seed), Effort(args.seed, args.jobs, args.steps)
    makers = [*real_cases(entries, args.seed), *lab_cases(args.lab_count, args.seed, entries)]
    table = build_table(makers, args.jobs)
    rows = dict(zip(CLASSES, np.bincount(table.labels).tolist(), strict=False))
    results.table("Training snapshots", ("class", "rows"), rows.items())
    results.metrics |= {"rows": rows, "sources": np.unique(table.sources).tolist()}
    write(fit(table, effort), table, args.out)
    if args.validate:
        validate(table, entries, effort, results)
    results.write()
