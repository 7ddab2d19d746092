"""A thread for each destination, so that no collector can hold up capture or another collector."""

import threading
import time
from pathlib import Path
from urllib.parse import quote

from nad_agent.config.syslog import Endpoint
from nad_agent.files import MEGABYTE
from nad_agent.incidents.alert import Alert
from nad_agent.incidents.wording import counted
from nad_agent.notices import Notice, Status
from nad_agent.outage import Outage
from nad_agent.outputs.syslog import message
from nad_agent.outputs.syslog.link import TIMEOUT, Link, Route, explain
from nad_agent.outputs.syslog.spool import Spool

FIRST_RETRY = 0.25  # seconds
SLOWEST_RETRY = 5.0
TOO_SLOW = "it takes data too slowly"


class Sender:
    def __init__(self, link: Link, state_dir: Path | None, live: bool) -> None:
        self.url = link.destination.url
        self.lost = 0  # messages that a full spool refused
        self._link = link
        self._live = live
        self._changed = threading.Condition()  # guards the spool and all below
        path = spool_path(self.url, state_dir) if state_dir else None
        self.spool = Spool(path, link.destination.spool_mb * MEGABYTE)
        self._unreported_loss = 0
        self.problem: str | None = None
        self._stopping = False
        self._abandoned = False
        self._thread = threading.Thread(target=self._run, name=str(self.url), daemon=True)
        self._thread.start()

    @property
    def depth(self) -> int:
        return len(self.spool)

    @property
    def routes(self) -> tuple[Route, ...]:
        return self._link.routes

    def send(self, item: Alert | Notice) -> None:
        encoded = message.encode(item, self._link.destination)
        status = item.status if isinstance(item, Notice) else None
        with self._changed:
            if status is Status.HEARTBEAT and self.problem:
                return  # it would be stale on arrival
            if status is Status.SPOOL_FULL and self._unreported_loss:
                return  # this collector gets its own, with the count
            if not self._live:
                self._wait_for_room(len(encoded))
            if self.spool.has_room(len(encoded)):
                is_durable = self._link.destination.is_stream and status is not Status.HEARTBEAT
                self.spool.put(encoded, is_durable)
            else:
                self.lost += 1
                self._unreported_loss += 1
            self._changed.notify_all()

    def retarget(self, link: Link) -> None:
        """Takes new options and certificates for the same collector."""
        with self._changed:
            link.routes = self._link.routes
            self._link = link
            self.spool.capacity = link.destination.spool_mb * MEGABYTE
            self.spool.save()

    def inherit(self, messages: list[bytes]) -> bool:
        """Takes over another collector's unsent messages, and says whether they are on disk."""
        with self._changed:
            for each in messages:
                self.spool.put(each)
            self.spool.sync()
            self._changed.notify_all()
            return self.spool.is_saved

    def stop(self) -> None:
        """Lets the thread end once the spool is empty or one more attempt has failed."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def close(self, deadline: float) -> str | None:
        """After `stop`. Says what could not be delivered."""
        self._thread.join(max(deadline - time.monotonic(), 0))
        with self._changed:
            self._abandoned = True
            self.spool.repair()
        self.spool.sync()
        if not self.depth and (self._live or not self.lost):
            return None
        count = self.depth + (0 if self._live else self.lost)
        kept = f"; {self.depth} wait in {self.spool.path}" if self.spool.is_saved else ""
        return (
            f"could not deliver {counted(count, 'message')} to {self.url}: "
            f"{self.problem or TOO_SLOW}{kept}"
        )

    def _wait_for_room(self, size: int) -> None:
        """A replay can wait for a collector that is only slow."""
        if not self._changed.wait_for(lambda: self.spool.has_room(size) or self.problem, TIMEOUT):
            self.problem = TOO_SLOW

    def _run(self) -> None:
        outage = Outage(f"syslog to {self.url}")
        link, delay = self._link, FIRST_RETRY
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.depth or self._stopping)
                last_attempt = self._stopping
                batch = self.spool.peek(link.batch_size)
            if link is not self._link:
                link.close()
                link = self._link
            if not batch or self._abandoned:
                break
            if self._deliver(link, batch):
                outage.end()
                delay = FIRST_RETRY
                continue
            if last_attempt:
                break
            if self._live:
                outage.begin(f"cannot send to {self.url}: {self.problem}")
            self.spool.sync()
            with self._changed:
                self._changed.wait_for(lambda: self._stopping, delay)
            delay = min(2 * delay, SLOWEST_RETRY)
        link.close()

    def _deliver(self, link: Link, batch: list[bytes]) -> bool:
        try:
            link.deliver(batch)
            problem = None
        except OSError as error:
            problem = explain(error)
        with self._changed:
            self.problem = problem
            if not self._abandoned:  # the journal may belong to a successor by now
                if problem is None:
                    self.spool.remove(len(batch))
                    self._report_loss()
                self.spool.repair()
            self._changed.notify_all()
        return problem is None

    def _report_loss(self) -> None:
        """Tells the collector of the gap, where it was."""
        if lost := self._unreported_loss:
            words = f"the spool for {self.url} was full; {lost} messages were lost"
            notice = Notice(time.time_ns() // 1000, Status.SPOOL_FULL, words, {"lost": lost})
            destination = self._link.destination
            self.spool.put(message.encode(notice, destination), destination.is_stream)
            self._unreported_loss = 0


def spool_path(url: Endpoint, state_dir: Path) -> Path:
    return state_dir / f"{url.transport}-{quote(url.host, safe='')[:200]}-{url.port}.spool"
