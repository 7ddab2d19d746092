"""`nad-train evaluate`"""

import argparse
from pathlib import Path

from nad_training.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("manifest", type=Path, metavar="MANIFEST", help="CSV of labelled captures")
    parser.add_argument(
        "--split", choices=("train", "test", "study"), default="test", help="default: test"
    )
    options.add_models_option(parser, "models to evaluate")
    parser.add_argument(
        "--mistakes", action="store_true", help="also list each miss and false incident"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write the results here")
    options.add_jobs_option(parser)


def run(args: argparse.Namespace) -> None:
    from nad_training.corpus.catalogue import read_catalogue
    from nad_training.evaluation.trials import (
        ALL,
        by_family,
        contenders,
        mistakes,
        replay_all,
        tabulate,
    )
    from nad_training.results import Printout, Results

    entries = read_catalogue(args.manifest, args.split)
    results = Results(args.out, seed=0) if args.out else Printout()
    outcomes = replay_all(entries, contenders(args.models), args.jobs)
    scores = tabulate(outcomes, f"Incidents in {len(entries)} captures ({args.split})", results)
    families = by_family(outcomes[ALL])
    results.table(
        "All detectors, by family", ("family", "captures", "found", "right kind"), families
    )
    if args.mistakes:
        results.table("Mistakes", ("capture", "mistake"), mistakes(outcomes[ALL]))
    if isinstance(results, Results):
        results.metrics["scores"] = {name: score._asdict() for name, score in scores.items()}
        results.write()
