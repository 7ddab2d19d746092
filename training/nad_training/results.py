"""What a run leaves in its folder: `metrics.json`, `results.md` and plots."""

import json
import os
import re
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nad_agent import __version__
from nad_agent.errors import NadError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
Cell = str | int | float | None


class Printout:
    """Paragraphs and tables, printed as they come and kept as Markdown."""

    def __init__(self) -> None:
        self._blocks: list[str] = []

    def say(self, text: str) -> None:
        self._blocks.append(text)
        print(text, end="\n\n", flush=True)

    def table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        """Add a Markdown table that also reads well in a terminal."""
        lines = [[_text(cell) for cell in row] for row in (header, *rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        body = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
        self.say(f"## {title}\n\n{body}")


class Results(Printout):
    """Make it before the work starts, so that a folder which cannot be written costs no time."""

    def __init__(self, folder: Path, seed: int) -> None:
        super().__init__()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise NadError(f"cannot make the folder {folder}: {error.strerror}") from error
        if not os.access(folder, os.W_OK):
            raise NadError(f"cannot write to the folder {folder}")
        self.folder = folder
        self.metrics: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "version": __version__,
            "seed": seed,
        }
        self._start = time.monotonic()

    @contextmanager
    def figure(self, name: str, width: float, height: float) -> Iterator["Figure"]:
        """A figure of that size in inches, saved as NAME.png."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        with rc_context({"font.size": 9}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the full name
            figure = Figure((width, height), dpi=110, layout="constrained")
            yield figure
            figure.savefig(self.folder / f"{name}.png")

    def write(self) -> None:
        self.metrics["seconds"] = round(time.monotonic() - self._start, 1)
        metrics = json.dumps(self.metrics, indent=1, allow_nan=False)
        (self.folder / "metrics.json").write_text(metrics + "\n", "utf-8")
        (self.folder / "results.md").write_text("\n\n".join(self._blocks) + "\n", "utf-8")
        print(f"Wrote {self.folder}")


def _text(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return f"{cell:.3f}"
    if isinstance(cell, int):
        return f"{cell:,}"
    return re.sub(r"([\\|<\[`])", r"\\\1", cell)
