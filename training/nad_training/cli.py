"""The `nad-train` command. Each sub-command is a module in `commands`, loaded when chosen."""

import argparse
import importlib
import io
import signal
import sys
from collections.abc import Sequence

from nad_agent import __version__
from nad_agent.errors import NadError

COMMANDS = {
    "flows": "write a table of flows for each capture, with labels, incidents and scores",
    "adapt": "fit AE2 to a site's unlabelled captures or samples",
    "evaluate": "count incidents found, missed and false on labelled captures",
    "build-models": "train the agent's models on labelled captures",
    "lab": "write labelled synthetic captures to files",
    "ebf": "train an Extra Boosting Forest on labelled tables",
    "transfer": "train MMD-AE or a baseline from a labelled table to an unlabelled one",
    "reproduce": "run the experiments of one of the three papers",
}
_TRAIN_PACKAGES = "joblib matplotlib onnx pandas pyarrow scipy sklearn threadpoolctl torch"
_EXTRAS = dict.fromkeys(_TRAIN_PACKAGES.split(), "train") | {"distributed": "train,cluster"}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class may have any name
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except NadError as error:
        return _fail(str(error), error.exit_status)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _EXTRAS:
            raise
        command = f'pip install ".[{_EXTRAS[package]}]"'
        return _fail(f"{package} is missing; run `{command}` in a clone of nad-agent")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)


def _run(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="nad-train", description="Train, adapt and evaluate the models that nad-agent runs."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, job in COMMANDS.items():
        command = commands.add_parser(name, help=job, description=f"{job[0].upper()}{job[1:]}.")
        if name in argv[:1]:
            module = importlib.import_module(f"nad_training.commands.{name.replace('-', '_')}")
            module.add_arguments(command)
    args = parser.parse_args(argv)
    if getattr(args, "cluster", None):
        from nad_training.progress import on_cluster

        with on_cluster(args.cluster):
            return module.run(args) or 0
    return module.run(args) or 0


def _fail(message: str, status: int = NadError.exit_status) -> int:
    print(f"nad-train: {message}", file=sys.stderr)
    return status
