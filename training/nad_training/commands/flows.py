"""`nad-train flows`"""

import argparse
import hashlib
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

from nad_agent.errors import NadError
from nad_training.commands import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", type=Path, nargs="+", metavar="CAPTURE|FOLDER", help="folders are searched whole")
    add("--out", type=Path, required=True, metavar="DIR", help="folder to write the tables to")
    add("--format", choices=("parquet", "csv"), default="parquet", help="default: parquet")
    add("--labels", type=Path, metavar="MANIFEST", help="fill `Label` from this CSV")
    add("--snapshots", action="store_true", help="write the models' features instead of flows")
    options.add_models_option(parser, "models to score with")
    options.add_jobs_option(parser)


def run(args: argparse.Namespace) -> int:
    from nad_agent import __version__
    from nad_agent.detectors.attacks import AE2, EBF
    from nad_agent.detectors.attacks.manifest import FILE_NAME
    from nad_agent.detectors.attacks.models import load_ensemble
    from nad_agent.incidents.wording import counted
    from nad_agent.outputs.terminal import printable
    from nad_training.flows.plan import plan
    from nad_training.flows.tabulate import Options, tabulate
    from nad_training.progress import each_result

    def say(text: str) -> None:
        print(f"nad-train: {printable(text)}", file=sys.stderr)

    jobs = plan(args.inputs, args.out, args.format)
    labels = defaultdict(list)
    if args.labels:
        from nad_training.corpus.catalogue import read_catalogue

        for entry in read_catalogue(args.labels):
            labels[entry.path.resolve()].append(entry._replace(path=entry.path.resolve()))
        if unlisted := [job.capture for job in jobs if job.capture.resolve() not in labels]:
            if len(unlisted) == len(jobs):
                raise NadError(
                    f"{args.labels} lists none of these captures; its paths start at its own folder"
                )
            count = counted(len(unlisted), "capture")
            say(f"warning: {args.labels} does not label {count}, such as {unlisted[0]}")
    load_ensemble(args.models, (EBF, AE2))  # one clear error, rather than one for each capture
    version = hashlib.sha256(__version__.encode() + (args.models / FILE_NAME).read_bytes())
    shared = Options(args.format, args.snapshots, args.models.resolve(), version.hexdigest(), ())
    wanted = {job: shared._replace(labels=tuple(labels[job.capture.resolve()])) for job in jobs}
    work = [partial(tabulate, *pair) for pair in wanted.items() if not pair[0].is_finished(pair[1])]

    rows = incidents = faults = 0
    for outcome in each_result(work, args.jobs, "captures"):
        rows, incidents = rows + outcome.rows, incidents + outcome.incidents
        faults += bool(outcome.fault)
        if problem := outcome.fault or outcome.warning:
            say(problem if outcome.fault else f"warning: {problem}")
    made = f"{counted(len(work) - faults, 'table')} with {counted(rows, 'row')}"
    print(
        f"{made} and {counted(incidents, 'incident')} written to {args.out}; "
        f"{len(jobs) - len(work):,} finished earlier, {faults:,} failed"
    )
    return NadError.exit_status if faults else 0
