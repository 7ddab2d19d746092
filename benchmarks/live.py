"""The highest rate with no kernel drop, over a veth pair between two namespaces made here."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.captures import Captures
from benchmarks.measure import AGENT, Command, cpu_seconds, last_summary, print_table

NEAR, FAR = (f"nad-bench-{side}-{os.getpid()}" for side in ("near", "far"))
NEAR_ADDRESS, FAR_ADDRESS = "10.99.0.1", "10.99.0.2"
RATES = (100_000, 200_000, 400_000, 800_000, 1_200_000, 1_600_000)
SECONDS, IDLE_SECONDS = 5, 30
PAYLOADS = {"64-byte frames": 22, "1,514-byte frames": 1472}
_SINK = """
import socket, time
sink = socket.socket(type=socket.SOCK_DGRAM)
sink.bind(("", 9000))
time.sleep(1800)
"""


def run(captures: Captures) -> None:
    if os.geteuid():
        print("\nThe live benchmark needs root, to make network namespaces.")
        return
    summary = captures.folder / "summary.json"
    agent = [AGENT, "--interface", "veth", "--summary", summary]
    tcpdump = ["tcpdump", "-i", "veth", "-w", "/dev/null"]
    with _link():
        rows = (
            (frames, name, *_highest_rate(command, size, captures.folder))
            for frames, size in PAYLOADS.items()
            for name, command in (("nad-agent", agent), ("tcpdump -w /dev/null", tcpdump))
        )
        print_table(("Traffic", "Sniffer", "Packets/s, no drop", "CPU", "Limited by"), rows)
        with _started(agent) as idle:
            before = cpu_seconds(idle.pid)
            time.sleep(IDLE_SECONDS)
            share = (cpu_seconds(idle.pid) - before) / IDLE_SECONDS
        print(f"\nAn idle agent uses {share:.2%} of a core.")


def _highest_rate(command: Command, size: int, folder: Path) -> tuple[str, str, str]:
    best = "0", ""
    for rate in RATES:
        with _started(command) as sniffer:
            before = cpu_seconds(sniffer.pid)
            sender = [sys.executable, Path(__file__).with_name("sender.py"), NEAR_ADDRESS]
            report = subprocess.check_output(_inside(FAR, [*sender, size, rate, SECONDS]))
            sent, elapsed = map(float, report.split())
            time.sleep(2)
            share = (cpu_seconds(sniffer.pid) - before) / elapsed
            sniffer.send_signal(signal.SIGINT)
            said = sniffer.communicate()[1]
        if counts := re.search(r"(\d+) packets captured.*?(\d+) packets dropped by k", said, re.S):
            seen, dropped = map(int, counts.groups())
        else:
            seen, dropped = (last_summary(folder)[key] for key in ("packets", "kernel_drops"))
        if dropped or seen < sent:
            return *best, "drops"
        best = f"{round(sent / elapsed, -3):,.0f}", f"{share:.0%}"
        if sent / elapsed < 0.95 * rate:
            break
    return *best, "the sender"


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
        for namespace, address in ((NEAR, NEAR_ADDRESS), (FAR, FAR_ADDRESS)):
            ip(f"-n {namespace} address add {address}/30 dev veth")
            ip(f"-n {namespace} link set veth gso_max_segs 1 up")  # so that bursts cross as frames
        cleanup.enter_context(_started([sys.executable, "-c", _SINK]))
        yield
