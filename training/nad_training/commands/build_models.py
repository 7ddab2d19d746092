"""`nad-train build-models`"""

import argparse
from pathlib import Path

from nad_agent.errors import NadError
from nad_training.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="DIR",
        help="a manifest of labelled captures, or its folder; only the `train` split is read",
    )
    options.add_run_options(parser)
    options.add_number(parser, "--lab-count", 64, "generated captures of each lab scenario")
    options.add_number(parser, "--steps", 32_000, "batches to train AE2 on")
    parser.add_argument(
        "--validate",
        action="store_true",
        help="also train with whole sources and login protocols left out, and score those",
    )
    options.add_jobs_option(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from nad_agent.detectors.attacks.manifest import BENIGN
    from nad_agent.detectors.attacks.sizes import LEAST_OTHER_PACKETS
    from nad_training.corpus.cases import kinds_to_learn, lab_cases, real_cases
    from nad_training.corpus.catalogue import read_catalogue
    from nad_training.corpus.rows import FIRST_OWN_LABEL, build_table
    from nad_training.results import Results
    from nad_training.shipped.training import Effort, fit, write
    from nad_training.shipped.validation import validate

    entries = read_catalogue(args.data, "train")
    results, effort = Results(args.out, args.seed), Effort(args.seed, args.jobs, args.steps)
    kinds = kinds_to_learn(entries)
    if others := sorted({entry.truth.family for entry in entries} - {"", *kinds}):
        results.say(
            f"Not trained on: {', '.join(others)}. A family becomes a class if it has a capture "
            "of the tier `core`, and is neither spam nor an attack on the local link."
        )
    makers = [*real_cases(entries, args.seed), *lab_cases(args.lab_count, args.seed, entries)]
    table = build_table(makers, kinds, args.jobs)
    counts = np.bincount(table.labels, minlength=1 + len(kinds)).tolist()
    rows = dict(zip(map(str, (BENIGN, *kinds)), counts, strict=True))
    if empty := [name for name in list(rows)[FIRST_OWN_LABEL:] if not rows[name]]:
        raise NadError(
            f"nothing to learn {', '.join(empty)} from: no flow matches its `attack_rule` and has "
            f"a source that sent {LEAST_OTHER_PACKETS} packets within minutes"
        )
    results.table("Training snapshots", ("class", "rows"), rows.items())
    results.metrics |= {"rows": rows, "sources": np.unique(table.sources).tolist()}
    results.metrics["not_trained_on"] = others
    write(fit(table, kinds, effort), table, args.out)
    if args.validate:
        validate(table, entries, effort, results)
    results.write()
