"""Runs commands as a user would, and prints tables."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

AGENT = Path(sys.executable).with_name("nad-agent")
Command = Sequence[str | Path]

# A child's peak memory starts at its parent's, so a small process stands in between.
_MEASURER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process


def measure(command: Command) -> Cost:
    began = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-S", "-c", _MEASURER, *command])
    return Cost(time.perf_counter() - began, int(peak) * 1024 / 1e6)


def replay(capture: Path, *options: str | Path) -> Command:
    return [AGENT, "--pcap", capture, "--summary", capture.with_name("summary.json"), *options]


def last_summary(folder: Path) -> dict[str, int]:
    return json.loads((folder / "summary.json").read_text())


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
