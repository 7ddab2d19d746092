"""How time and peak memory grow from 1 to 10 million packets."""

from collections.abc import Iterator

from benchmarks.captures import Captures
from benchmarks.measure import last_summary, measure, print_table, replay

CASES = (
    ("office", ()),
    ("office.gz", ()),
    ("office", ("--flows", "/dev/null")),
    ("flood", ()),
    ("flood", ("--flows", "/dev/null")),
    ("hosts", ()),
    ("fragments", ()),
    ("incidents", ()),
)


def run(captures: Captures) -> None:
    header = ("Capture", "MB at 1 M", "at 10 M", "Growth", "Seconds at 1 M", "at 10 M", "Incidents")
    print_table(header, _rows(captures))


def _rows(captures: Captures) -> Iterator[tuple[object, ...]]:
    for name, options in CASES:
        costs = []
        for packets in (1_000_000, 10_000_000):
            capture = captures.load(name, packets)
            costs.append(measure(replay(capture, *options)))
            capture.unlink()
        small, large = costs
        yield (
            " ".join((name, *options[:1])),
            f"{small.megabytes:.0f}",
            f"{large.megabytes:.0f}",
            f"{large.megabytes / small.megabytes - 1:.0%}",
            f"{small.seconds:.1f}",
            f"{large.seconds:.1f} ({large.seconds / small.seconds:.1f}x)",
            f"{last_summary(captures.folder)['incidents']:,}",
        )
