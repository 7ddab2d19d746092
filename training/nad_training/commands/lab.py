"""Write labelled synthetic captures, to files only."""

import argparse
import csv
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from nad_agent.errors import NadError, UsageError
from nad_training.lab import SCENARIOS, Scenario, demo, generate, home_week, to_pcap
from nad_training.lab.manifest import COLUMNS, manifest_row

NAMES = (*SCENARIOS, "week", "demo")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder to write to")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="first seed (default: 0)")
    parser.add_argument(
        "--count",
        type=int,
        default=1,
        metavar="N",
        help="captures of each scenario, from consecutive seeds (default: 1)",
    )
    parser.add_argument(
        "--scenario",
        nargs="+",
        action="extend",
        choices=NAMES,
        metavar="NAME",
        help="any of %(choices)s (default: all but week and demo)",
    )


def run(args: argparse.Namespace) -> None:
    if args.count < 1:
        raise UsageError(f"--count must be 1 or more, not {args.count}")
    seeds, rows, packets = range(args.seed, args.seed + args.count), [], 0
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        for file, scenario in _scenarios(args.scenario or list(SCENARIOS), seeds):
            (args.out / file).write_bytes(to_pcap(scenario.packets))
            rows.append(manifest_row(file, scenario))
            packets += len(scenario.packets)
        with (args.out / "manifest.csv").open("w", newline="", encoding="utf-8") as manifest:
            writer = csv.DictWriter(manifest, COLUMNS)
            writer.writeheader()
            writer.writerows(rows)
        families = Counter(row.get("family", "benign") for row in rows)
        metrics = {
            "seed": args.seed,
            "captures": len(rows),
            "packets": packets,
            "families": families,
        }
        (args.out / "metrics.json").write_text(
            json.dumps(metrics, indent=2) + "\n", encoding="utf-8"
        )
    except OSError as error:
        raise NadError(f"cannot write {error.filename or args.out}: {error.strerror}") from error
    print(f"Wrote {len(rows)} captures, {packets:,} packets in all, to {args.out}")


def _scenarios(names: list[str], seeds: range) -> Iterator[tuple[str, Scenario]]:
    for name in dict.fromkeys(names):
        if name == "demo":
            yield "demo.pcap", demo()
            continue
        for seed in seeds:
            yield f"{name}-{seed}.pcap", home_week(seed) if name == "week" else generate(name, seed)
