"""How time and peak memory grow from 1 to 10 million packets."""

from collections.abc import Iterator

from benchmarks.captures import Captures
from benchmarks.measure import measure, print_table, replay

CASES = (
    ("office", ()),
    ("site", ()),
    ("flood", ()),
    ("flood", ("--flows", "/dev/null")),
    ("scanners", ()),
    ("hosts", ()),
    ("fragments", ()),
    ("arp", ()),
    ("dns", ()),
)


def run(captures: Captures) -> None:
    print_table(("Capture", "MB at 1 M", "At 10 M", "Seconds at 1 M", "At 10 M"), _rows(captures))


def _rows(captures: Captures) -> Iterator[tuple[object, ...]]:
    for name, options in CASES:
        small, large = (
            measure(replay(captures.load(name, packets), *options))
            for packets in (1_000_000, 10_000_000)
        )
        yield (
            f"`{' '.join((name, *options[:1]))}`",
            f"{small.megabytes:.0f}",
            f"{large.megabytes:.0f} ({large.megabytes / small.megabytes - 1:+.0%})",
            f"{small.seconds:.1f}",
            f"{large.seconds:.1f} ({large.seconds / small.seconds:.1f} times)",
        )
