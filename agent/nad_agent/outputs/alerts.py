"""Hands each alert to standard output, the EVE file and the syslog destinations."""

import logging
import os
import select
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from nad_agent.config.schema import Config, Format
from nad_agent.errors import NadError
from nad_agent.incidents.alert import Alert
from nad_agent.notices import Notice
from nad_agent.outputs import eve, text
from nad_agent.outputs.files import append_whole, rotate_if_full
from nad_agent.outputs.outage import Outage, reason
from nad_agent.outputs.terminal import wants_colour

if TYPE_CHECKING:
    from nad_agent.outputs.syslog.sender import Sender

STDOUT = "standard output"
LIVE_PATIENCE = 2.0  # seconds for which the last alerts may delay a stop
REPLAY_PATIENCE = 30.0

log = logging.getLogger(__name__)


class AlertOutputs:
    """Live, a failed output is logged and tried again. In a replay it raises NadError, once."""

    def __init__(self, config: Config, live: bool) -> None:
        self._live = live
        self._outages: dict[str, Outage] = {}
        self.senders: list[Sender] = []
        self.lost: dict[str, int] = defaultdict(int)  # events, by file
        if path := config.eve:  # better to hear of a wrong path now than at the first alert
            self._attempt(str(path), lambda: append_whole(path, b""))
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Takes new settings, keeping unsent alerts. On UsageError nothing has changed."""
        if config.syslog or self.senders:
            from nad_agent.outputs.syslog.sender import update_senders

            self.senders = update_senders(self.senders, config, self._live)
        self._config = config

    def send(self, alert: Alert) -> None:
        try:
            self.announce(alert)
        finally:
            self._attempt(STDOUT, lambda: self._print(alert))

    def announce(self, item: Alert | Notice) -> None:
        """To the outputs that a SIEM reads."""
        for sender in self.senders:
            sender.send(item)
        if path := self._config.eve:
            self._attempt(str(path), lambda: self._append(path, item))

    def close(self) -> None:
        deadline = time.monotonic() + (LIVE_PATIENCE if self._live else REPLAY_PATIENCE)
        for sender in self.senders:
            sender.stop()
        problems = [problem for sender in self.senders if (problem := sender.close(deadline))]
        if self.lost[STDOUT] and sys.stdout:
            # Python flushes standard output at exit, and would report the failure again.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), sys.stdout.fileno())
        if problems and not self._live:
            raise NadError("; ".join(problems))
        for problem in problems:
            log.warning("%s", problem)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self.close()
        except NadError as undelivered:
            if error is None:
                raise
            log.error("%s", undelivered)

    def _attempt(self, output: str, write: Callable[[], None]) -> None:
        if self.lost[output] and not self._live:
            return
        outage = self._outages.setdefault(output, Outage(output))
        try:
            write()
        except OSError as error:
            self.lost[output] += 1
            problem = f"cannot write to {output}: {reason(error)}"
            if not self._live:
                raise NadError(problem) from None
            outage.begin(problem)
        else:
            outage.end()

    def _print(self, alert: Alert) -> None:
        if sys.stdout is None:
            raise OSError("it is closed")
        if self._live:  # a reader that has stopped must not stop capture
            patience = 0 if self._outages[STDOUT].active else 1
            if not select.select([], [sys.stdout], [], patience)[1]:
                raise OSError("nothing reads it")
        if self._config.format is Format.JSON:
            output = eve.encode(alert)
        else:
            output = text.paragraph(alert, wants_colour())
        sys.stdout.write(output + "\n")
        sys.stdout.flush()

    def _append(self, path: Path, item: Alert | Notice) -> None:
        if self._live:
            rotate_if_full(path, self._config)
        append_whole(path, f"{eve.encode(item)}\n".encode())
