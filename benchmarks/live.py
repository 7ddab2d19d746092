"""The highest rate with no kernel drop, over a veth pair between two namespaces made here."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.captures import Captures
from benchmarks.measure import Command, print_table, program
from nad_agent.config import Config

NEAR, FAR = (f"nad-bench-{side}-{os.getpid()}" for side in ("near", "far"))
SENDER = "10.99.0.2"
# No host has these, as on a mirror port. The sender's core is spared delivering each frame.
RECEIVER, RECEIVER_MAC = "10.99.0.1", "02:00:00:00:00:01"
UNREACHED_RATE, BISECTIONS = 20_000_000, 4
SECONDS, IDLE_SECONDS = 5, 20
PAYLOADS = {"64 bytes": 22, "1,514 bytes": 1472}


class Trial(NamedTuple):
    rate: float
    core_share: float
    is_complete: bool


def run(captures: Captures) -> None:
    if os.geteuid():
        print("\nThe live benchmark needs root, to make network namespaces.")
        return
    summary = captures.scratch / "summary.json"
    agent = [program("nad-agent"), "--interface", "veth", "--summary", summary]
    buffer_kb = str(Config().buffer_mb << 10)  # the same as the agent's
    tcpdump = ["tcpdump", "-i", "veth", "-B", buffer_kb, "-w", "/dev/null"]
    with _link():
        rows = (
            (frames, f"`{name}`", *_highest_rate(command, size, summary))
            for frames, size in PAYLOADS.items()
            for name, command in (("nad-agent", agent), ("tcpdump -w /dev/null", tcpdump))
        )
        header = ("Frames", "Sniffer", "Packets a second", "Share of a core", "Limited by")
        print_table(header, rows)
        with _started(agent) as idle:
            before = _cpu_seconds(idle.pid)
            time.sleep(IDLE_SECONDS)
            share = (_cpu_seconds(idle.pid) - before) / IDLE_SECONDS
        print(f"\nAn idle agent uses {share:.2%} of a core.")


def _highest_rate(command: Command, size: int, summary: Path) -> tuple[str, str, str]:
    best, limit = _try_rate(command, size, UNREACHED_RATE, summary), "the sender"
    if not best.is_complete:
        best, too_high, limit = Trial(0, 0, is_complete=True), best.rate, "drops"
        for _ in range(BISECTIONS):
            trial = _try_rate(command, size, (best.rate + too_high) / 2, summary)
            best, too_high = (trial, too_high) if trial.is_complete else (best, trial.rate)
    return f"{round(best.rate, -4):,.0f}", f"{best.core_share:.0%}", limit


def _try_rate(command: Command, size: int, rate: float, summary: Path) -> Trial:
    with _started(command) as sniffer:
        before = _cpu_seconds(sniffer.pid)
        sender = [sys.executable, Path(__file__).with_name("sender.py"), RECEIVER]
        report = subprocess.check_output(_inside(FAR, [*sender, size, rate, SECONDS]))
        sent, elapsed = map(float, report.split())
        time.sleep(1.5)
        share = (_cpu_seconds(sniffer.pid) - before) / elapsed
        sniffer.send_signal(signal.SIGINT)
        said = sniffer.communicate()[1]
    if counts := re.search(r"(\d+) packets captured.*?(\d+) packets dropped by k", said, re.S):
        seen, dropped = map(int, counts.groups())
    else:
        seen, dropped = map(json.loads(summary.read_text()).get, ("packets", "kernel_drops"))
    return Trial(sent / elapsed, share, is_complete=not dropped and seen >= sent)


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _inside(namespace: str, command: list[object] | Command) -> list[str]:
    return ["ip", "netns", "exec", namespace, *map(str, command)]


@contextmanager
def _started(command: Command) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        _inside(NEAR, command), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            time.sleep(2)
            yield process
        finally:
            process.kill()


@contextmanager
def _link() -> Iterator[None]:
    def ip(words: str) -> None:
        subprocess.run(["ip", *words.split()], check=True)

    with ExitStack() as cleanup:
        for namespace in (NEAR, FAR):
            ip(f"netns add {namespace}")
            cleanup.callback(ip, f"netns delete {namespace}")
        ip(f"-n {NEAR} link add veth type veth peer name veth netns {FAR}")
        ip(f"-n {NEAR} link set veth up")
        ip(f"-n {FAR} link set veth gso_max_segs 1 up")  # so that bursts cross as frames
        ip(f"-n {FAR} address add {SENDER}/30 dev veth")
        ip(f"-n {FAR} neighbour add {RECEIVER} lladdr {RECEIVER_MAC} dev veth")
        yield
