"""Telling of failures, also those that last for days."""

import logging
import re

log = logging.getLogger(__name__)


def reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def without_secrets(text: str) -> str:
    """For words that repeat what was typed, where a URL with a token may have gone astray."""
    return re.sub(r"://\S+", "://…", text)


class Outage:
    """Says once that an output fails, and once that it works again."""

    def __init__(self, output: str) -> None:
        self._output = output
        self.problem: str | None = None

    @property
    def active(self) -> bool:
        return self.problem is not None

    def begin(self, problem: str) -> None:
        if not self.active:
            log.warning("%s; will keep trying", problem)
        self.problem = problem

    def end(self) -> None:
        if self.active:
            log.info("%s works again", self._output)
        self.problem = None
