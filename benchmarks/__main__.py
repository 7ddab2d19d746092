"""`make bench`, or `python -m benchmarks PART...` for some parts."""

import argparse
import compileall
import tempfile
from pathlib import Path

import nad_agent
import nad_training
from benchmarks import console, growth, history, interfaces, live, speed
from benchmarks.captures import Captures

PARTS = {"speed": speed.run, "interfaces": interfaces.run, "growth": growth.run, "live": live.run}
ON_REQUEST = {"console": console.run, "history": history.run}  # each writes a large history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS | ON_REQUEST)}"
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("../shared"),
        help="the folder with tools/make_load.py and data/study (default: %(default)s)",
    )
    parser.add_argument(
        "--captures", type=Path, help="keep the generated captures here, for the next run (5 GB)"
    )
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS | ON_REQUEST):
        parser.error(f"no such part: {', '.join(unknown)}")
    if not (args.data / "tools/make_load.py").is_file():
        parser.error(f"{args.data} has no tools/make_load.py; name the folder with --data")
    # As an installed package has it; a checkout may be set to keep no bytecode.
    for package in (nad_agent, nad_training):
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        captures = Captures(args.data, args.captures or Path(scratch, "captures"), Path(scratch))
        for name in args.parts or PARTS:
            (PARTS | ON_REQUEST)[name](captures)


main()
