"""`nad-train lab`"""

import argparse
import csv
from collections import Counter
from collections.abc import Iterator

from nad_training.commands import options
from nad_training.lab import SCENARIOS, Scenario, demo, generate, home_week, to_pcap
from nad_training.lab.manifest import COLUMNS, manifest_row
from nad_training.results import Results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run_options(parser)
    options.add_number(parser, "--count", 1, "captures of each scenario, from consecutive seeds")
    parser.add_argument(
        "--scenario",
        nargs="+",
        action="extend",
        choices=(*SCENARIOS, "week", "demo"),
        metavar="NAME",
        help="any of %(choices)s (default: all but week and demo)",
    )


def run(args: argparse.Namespace) -> None:
    results, seeds = Results(args.out, args.seed), range(args.seed, args.seed + args.count)
    families: Counter[str] = Counter()
    packets = 0
    with (args.out / "manifest.csv").open("w", newline="", encoding="utf-8") as manifest:
        writer = csv.DictWriter(manifest, COLUMNS)
        writer.writeheader()
        for file, scenario in _scenarios(args.scenario or list(SCENARIOS), seeds):
            (args.out / file).write_bytes(to_pcap(scenario.packets))
            writer.writerow(row := manifest_row(file, scenario))
            families[row.get("family", "benign")] += 1
            packets += len(scenario.packets)
    results.metrics |= {"captures": families.total(), "packets": packets, "families": families}
    results.table("Lab captures", ("family", "captures"), families.items())
    results.write()


def _scenarios(names: list[str], seeds: range) -> Iterator[tuple[str, Scenario]]:
    for name in dict.fromkeys(names):
        if name == "demo":
            yield "demo.pcap", demo()
            continue
        for seed in seeds:
            yield f"{name}-{seed}.pcap", home_week(seed) if name == "week" else generate(name, seed)
