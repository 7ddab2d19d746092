"""A thread for each URL, so that no slow service holds up capture or another service.

A URL may hold a token anywhere, so no part of it but the scheme is ever shown, and of what
Apprise logs or raises only the HTTP status.
"""

import logging
import re
import threading
import time

from nad_agent.errors import UsageError
from nad_agent.incidents.alert import Severity
from nad_agent.incidents.wording import counted
from nad_agent.outage import Outage
from nad_agent.outputs.notify.messages import Backlog
from nad_agent.outputs.notify.pace import Pace

try:
    import apprise
except ImportError as error:
    raise UsageError(
        f'notify needs Apprise ({error}); run `pip install ".[notify]"` in a clone of nad-agent'
    ) from None

LAST_ATTEMPTS = 3  # when the run is over

_TYPES = {Severity.HIGH: apprise.NotifyType.FAILURE, Severity.MEDIUM: apprise.NotifyType.WARNING}

logging.getLogger("apprise").handlers = [logging.NullHandler()]
logging.getLogger("apprise").propagate = False


def recipient_name(url: str, number: int) -> str:
    return f"notify URL {number} ({url.partition('://')[0]})"


def service_at(url: str, name: str) -> apprise.Apprise:
    asset = apprise.AppriseAsset(app_id="nad-agent", app_desc="nad-agent", async_mode=False)
    service = apprise.Apprise(asset=asset)
    try:
        is_known = service.add([url])
    except Exception:  # some plugins' parsers raise, with the URL in their words
        is_known = False
    if not is_known:
        raise UsageError(f"{name}: Apprise cannot use it; check it with `apprise --dry-run -v URL`")
    return service


class Recipient:
    def __init__(self, url: str, name: str, is_live: bool) -> None:
        self.name = name
        self.problem: str | None = None
        self._service, self._is_live = service_at(url, name), is_live
        self._changed = threading.Condition()  # guards all below
        self._pace = Pace()
        self._unsent = 0
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="notify", daemon=True)
        self._thread.start()

    def send(self, messages: Backlog) -> None:
        with self._changed:
            self._pace.backlog.extend(messages)
            self._unsent += len(messages)
            self._changed.notify()

    def retire(self) -> Backlog:
        """Stops, and gives up what waits."""
        with self._changed:
            backlog, self._pace.backlog = self._pace.backlog, Backlog()
            self.stop()
        return backlog

    def stop(self) -> None:
        """What waits goes now."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify()

    def close(self, deadline: float) -> str | None:
        """After `stop`. Says what could not be sent."""
        self._thread.join(max(deadline - time.monotonic(), 0))
        if not self._unsent:
            return None
        unsent = counted(self._unsent, "notification")
        return f"could not send {unsent} to {self.name}: {self.problem or 'it is too slow'}"

    def _run(self) -> None:
        outage, attempts = Outage(self.name), LAST_ATTEMPTS
        while attempts and (taken := self._next()):
            self.problem = self._deliver(taken)
            with self._changed:
                if self.problem:
                    self._pace.failed(taken, time.monotonic())
                else:
                    self._pace.sent(taken, time.monotonic())
                    self._unsent -= len(taken)
            if not self.problem:
                outage.end()
            elif self._is_stopping:
                attempts -= 1
            elif self._is_live:
                outage.begin(f"cannot send to {self.name}: {self.problem}")

    def _next(self) -> Backlog | None:
        """Waits until something is due. None once there will be no more."""
        with self._changed:
            while True:
                due, now = self._pace.due_at(is_last_chance=self._is_stopping), time.monotonic()
                if due is not None and due <= now:
                    return self._pace.take(now)
                if due is None and self._is_stopping:
                    return None
                self._changed.wait(None if due is None else due - now)

    def _deliver(self, taken: Backlog) -> str | None:
        title, body = taken.title_and_body()
        kind = _TYPES.get(taken.worst[0].severity, apprise.NotifyType.INFO)
        if result := self._service.notify(body, title, kind, apprise.NotifyFormat.TEXT):
            return None
        status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
        return f"it answered {status[1]}" if status else "it cannot be reached, or refused"
