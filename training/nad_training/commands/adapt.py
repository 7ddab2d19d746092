"""`nad-train adapt`"""

import argparse
from pathlib import Path

from nad_agent.errors import UsageError
from nad_training.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "captures",
        type=Path,
        nargs="+",
        metavar="CAPTURE",
        help="the site's ordinary traffic: captures, or files of `nad-ctl sample`",
    )
    options.add_run_options(parser)
    options.add_models_option(parser, "models to start from")
    options.add_number(parser, "--steps", 2000, "batches to train on")
    options.add_number(parser, "--lab-count", 10, "generated captures of each lab scenario")
    options.add_jobs_option(parser)


def run(args: argparse.Namespace) -> None:
    from nad_training.results import Results
    from nad_training.shipped.adaptation import adapt
    from nad_training.shipped.training import Effort

    if args.out.resolve() == args.models.resolve():
        raise UsageError(f"--out would overwrite the models in {args.models}; name another folder")
    results = Results(args.out, args.seed)
    adapt(
        args.captures,
        args.models,
        args.lab_count,
        Effort(args.seed, args.jobs, args.steps),
        results,
    )
    results.write()
