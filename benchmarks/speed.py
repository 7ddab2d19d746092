"""Our time beside that of nfpcapd, which only meters, on the same capture."""

import gzip
import io
import sys
from collections.abc import Iterator

from benchmarks.captures import PAYLOADS, Captures
from benchmarks.measure import Command, compare, print_table, replay

MILLION = 1_000_000
DEFAULTS, FLOWS, METERING = "", "--flows", "--detectors none"
CASES = (
    ("office", 10 * MILLION, (DEFAULTS, FLOWS, METERING)),
    ("flood", 2 * MILLION, (DEFAULTS, FLOWS, METERING)),
    ("real", MILLION // 2, (DEFAULTS, FLOWS, METERING)),
    ("site", 2 * MILLION, (DEFAULTS,)),
    ("month", MILLION, (DEFAULTS,)),
    ("scanners", MILLION, (DEFAULTS,)),
    ("hosts", MILLION, (DEFAULTS,)),
    ("fragments", MILLION, (DEFAULTS,)),
    ("arp", MILLION, (DEFAULTS,)),
    ("dhcp", MILLION, (DEFAULTS,)),
    ("dns", MILLION, (DEFAULTS,)),
)


def run(captures: Captures) -> None:
    header = ("Capture", "Options", "Seconds", "CPU seconds", "MB", "µs a packet")
    print_table((*header, "nfpcapd's seconds", "Its MB", "Times as fast"), _rows(captures))
    header = ("Capture", "Command", "Seconds", "CPU seconds", "MB", "GB/s unpacked")
    print_table(header, (row for name in PAYLOADS for row in _gzip_rows(captures, name)))


def _rows(captures: Captures) -> Iterator[tuple[object, ...]]:
    for name, packets, variants in CASES:
        capture = captures.load(name, packets)
        commands: dict[str, Command] = {
            DEFAULTS: replay(capture),
            FLOWS: replay(capture, FLOWS, captures.scratch / "flows.csv"),
            METERING: replay(capture, *METERING.split()),
            "peer": ["nfpcapd", "-r", capture, "-w", captures.scratch],
        }
        costs = compare({label: commands[label] for label in (*variants, "peer")})
        peer = costs.pop("peer")
        for options, cost in costs.items():
            yield (
                f"`{name}`, {packets / MILLION:g} M" if options == DEFAULTS else "",
                options and f"`{options}`",
                *cost.cells(),
                f"{cost.seconds / packets * MILLION:.2f}",
                f"{peer.seconds:.2f}",
                f"{peer.megabytes:.0f}",
                f"{peer.seconds / cost.seconds:.2f}",
            )


def _gzip_rows(captures: Captures, name: str) -> Iterator[tuple[object, ...]]:
    capture = captures.load(name, MILLION)
    with gzip.open(capture) as file:
        size = file.seek(0, io.SEEK_END)
    commands: dict[str, Command] = {
        "`nad-agent`": replay(capture),
        "ISA-L alone": [sys.executable, "-m", "isal.igzip", "--decompress", "--stdout", capture],
        "`gzip --test`": ["gzip", "--test", capture],
    }
    for label, cost in compare(commands).items():
        yield f"`{name}`", label, *cost.cells(), f"{size / 1e9 / cost.seconds:.2f}"
