"""A run's counts as a JSON file."""

import json
from dataclasses import asdict
from pathlib import Path

from nad_agent.errors import NadError
from nad_agent.summary import Summary


def write_summary(path: Path, summary: Summary) -> None:
    try:
        path.write_text(json.dumps(asdict(summary), indent=2) + "\n", "utf-8")
    except OSError as error:
        raise NadError(f"{path}: cannot write the summary: {error.strerror}") from None
