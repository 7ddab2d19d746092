"""Our time beside each peer's, on the same capture, in interleaved runs."""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.captures import Captures
from benchmarks.measure import Command, Cost, last_summary, measure, print_table, replay

ROUNDS = 3
_NFSTREAM = """
import sys
from nfstream import NFStreamer
NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0).to_csv(sys.argv[2])
"""


def run(captures: Captures) -> None:
    header = ("Capture", "Command", "Seconds", "MB", "Incidents", "vs NFStream", "vs nfpcapd")
    print_table(header, _rows(captures))


def _rows(captures: Captures) -> Iterator[tuple[object, ...]]:
    for name in ("office", "flood", "real"):
        capture = captures.real() if name == "real" else captures.load(name)
        commands = _commands(capture, captures.folder)
        if name == "flood":
            del commands["NFStream"]  # it needs minutes and gigabytes
        runs: dict[str, list[Cost]] = {label: [] for label in commands}
        incidents = {}
        for _ in range(ROUNDS):
            for label, command in commands.items():
                runs[label].append(measure(command))
                if label == "nad-agent":
                    incidents[label] = (summary := last_summary(captures.folder))["incidents"]
        seconds = {label: statistics.median(run.seconds for run in runs[label]) for label in runs}
        for label, costs in runs.items():
            ratios = [
                f"{seconds[peer] / seconds[label]:.1f}x" if peer in runs and "nad" in label else ""
                for peer in ("NFStream", "nfpcapd")
            ]
            yield (
                f"{name}, {summary['packets']:,} packets" if label == "nad-agent" else "",
                label,
                f"{seconds[label]:.2f}",
                f"{max(cost.megabytes for cost in costs):.0f}",
                incidents.get(label, ""),
                *ratios,
            )
        capture.unlink()


def _commands(capture: Path, folder: Path) -> dict[str, Command]:
    flows, metering = folder / "flows.csv", ("--detectors", "none")
    return {
        "nad-agent": replay(capture),
        "nad-agent --detectors none --flows": replay(capture, *metering, "--flows", flows),
        "nad-agent --detectors none": replay(capture, *metering),
        "NFStream": [sys.executable, "-c", _NFSTREAM, capture, flows],
        "nfpcapd": ["nfpcapd", "-r", capture, "-w", folder],
    }
