"""`nad-train transfer`"""

import argparse
from pathlib import Path

from nad_agent.errors import UsageError
from nad_training.commands import options
from nad_training.transfer.variants import Variant

_NORMAL_NAMES = ("benign", "normal", "0")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for flag, meaning in {
        "--source": "labelled CSV file",
        "--target": "CSV file with the same features; any labels in it are used only to score",
    }.items():
        parser.add_argument(flag, type=Path, required=True, metavar="TABLE", help=meaning)
    options.add_column_options(parser)
    options.add_run_options(parser)
    parser.add_argument(
        "--method",
        choices=[variant.value for variant in Variant],
        help=f"the model to train (default: {Variant.PSEUDO_LABEL_AE}, "
        f"or {Variant.MMD_AE_TIED} with --align-to)",
    )
    parser.add_argument(
        "--align-to",
        metavar="CLASS",
        help="the class that nearly all target rows belong to, if there is one",
    )
    parser.add_argument(
        "--normal",
        metavar="CLASS",
        help=f"the class of harmless traffic (default: any of {', '.join(_NORMAL_NAMES)})",
    )
    options.add_steps_option(parser)


def run(args: argparse.Namespace) -> None:
    from nad_training.results import Results
    from nad_training.tables.columns import Choice
    from nad_training.tables.reading import read_table
    from nad_training.transfer.from_tables import load_domains, train_on_domains
    from nad_training.transfer.training import Settings

    usual = Variant.PSEUDO_LABEL_AE if args.align_to is None else Variant.MMD_AE_TIED
    variant = Variant(args.method or usual)
    if variant is Variant.PSEUDO_LABEL_AE and args.align_to is not None:
        raise UsageError(f"{variant} aligns nothing; leave out --align-to or --method")
    choice = Choice(args.label, tuple(args.drop), tuple(args.keep))
    domains = load_domains(read_table(args.source), read_table(args.target), choice)
    named_normal = (name for name in domains.classes if name.casefold() in _NORMAL_NAMES)
    normal = args.normal or next(named_normal, None)
    settings = Settings(
        variant,
        steps=args.steps,
        align_to_class=None if args.align_to is None else domains.class_number(args.align_to),
        normal_class=None if normal is None else domains.class_number(normal),
        seed=args.seed,
        progress=True,
    )
    results = Results(args.out, args.seed)
    train_on_domains(domains, settings, results)
    results.write()
