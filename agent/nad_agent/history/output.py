"""The output that writes the history, and decides when."""

import time
from collections import defaultdict
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING

from nad_agent import SECOND, __version__, wall_clock
from nad_agent.config import Config
from nad_agent.files import MEGABYTE
from nad_agent.flows.records import Records
from nad_agent.flows.streams import Batch
from nad_agent.history.contacts import ContactRecorder
from nad_agent.history.encoding import encode
from nad_agent.history.internet import InternetRecorder
from nad_agent.history.packet_picker import PacketSampler
from nad_agent.history.records import RunStatus
from nad_agent.history.retention import Limits
from nad_agent.history.rows import alert_rows, table_row
from nad_agent.history.snapshots import SnapshotSampler
from nad_agent.history.status_socket import StatusServer
from nad_agent.history.traffic import TrafficTotals
from nad_agent.history.writer import Writer
from nad_agent.incidents.alert import Alert, Phase
from nad_agent.notices import Notice, Status
from nad_agent.outputs.protocol import Recorder, Run
from nad_agent.outputs.terminal import printable
from nad_agent.state.sharing import renew_grants
from nad_agent.statistics import OutputHealth, Statistics
from nad_agent.streams.handshakes import HANDSHAKES
from nad_agent.tables.token_bucket import TokenBucket

if TYPE_CHECKING:
    from nad_agent.sensor import Sensor

# Between the saves of what changes all the time. After news they start close together.
SOONEST_SAVE, SLOWEST_SAVE = 2, 600  # seconds
DEVICE_SAVE = 30  # seconds after a new address or name
REPLAY_COMMIT_SECONDS = 2
SAMPLED_BURST, SAMPLE_INTERVAL = 120, SECOND  # of one kind's incidents, in packet time
MAX_INPUTS = 20


class HistoryOutput(Recorder):
    def __init__(self, config: Config, run: Run) -> None:
        super().__init__(config, run)
        assert config.state_dir
        self._writer = Writer(config.state_dir, _limits(config), live=run.is_live)
        self._packets, self._snapshots = PacketSampler(self._writer), SnapshotSampler(self._writer)
        self._traffic = TrafficTotals(self._writer)
        self._internet = InternetRecorder(self._writer)
        self.streams = self._packets.stream, HANDSHAKES
        self._run_id = wall_clock()
        self._started = self._run_id if run.is_live else None
        self._alert_counts: dict[str, int] = {}  # of the open incidents
        # By kind, so that a storm of one leaves the others their samples.
        self._sampling = defaultdict[str, TokenBucket](
            lambda: TokenBucket(SAMPLED_BURST, SAMPLE_INTERVAL)
        )
        self._unsampled = self._epoch = 0
        self._contacts: ContactRecorder | None = None  # once the sensor has its saved state
        self._device_changes = 0
        self._hits: dict[str, int] = {}
        self._blind_since: dict[str, int] = {}  # by cause
        self._is_dropping = False
        self._save_interval, self._next_save = SOONEST_SAVE, 0.0
        self._server: StatusServer | None = None
        self._status: RunStatus | None = None
        self.configure(config)

    def configure(self, config: Config) -> None:
        self.config = config
        self._writer.limits = _limits(config)
        self._packets.keeper.keeps_names = config.names
        self._stop_serving()
        if self._contacts:
            self._contacts.configure(config)
        self._next_save = 0.0

    def on_frames(self, index: Records) -> None:
        self._writer.is_off = not self.run.is_recorded
        if len(index):
            self._traffic.add(index)
            self._writer.now = int(index["time"][-1])
            if self._started is None:
                self._started = int(index["time"][0])
        self._begin_contacts()

    def _begin_contacts(self) -> None:
        if self.run.sensor and self._started is not None and not self._contacts:
            self._contacts = ContactRecorder(
                self._writer, self.config, self.run.sensor.site, self._started
            )

    def observe(self, batch: Batch) -> None:
        if batch.epoch != self._epoch:  # the clock was set
            self._epoch = batch.epoch
            self._sampling.clear()
        self._packets.observe(batch)
        self._snapshots.observe(batch)
        if self._contacts:
            self._contacts.follow(batch.now + batch.epoch)
        if self.run.sensor and self.config.detectors:  # or else the network is not followed
            site = self.run.sensor.site
            if self._internet.has_news(site) and self.run.is_live:
                self._save_soon()
            self._internet.observe(batch, site)
        if not self.run.is_live and self._alert_counts and time.monotonic() >= self._next_save:
            self._next_save = time.monotonic() + REPLAY_COMMIT_SECONDS  # a pipe may last for days
            self._writer.commit()

    def on_alert(self, alert: Alert) -> None:
        number = self._alert_counts.pop(alert.incident_id, 0)
        if alert.phase is not Phase.END:
            self._alert_counts[alert.incident_id] = number + 1
        for row in alert_rows(alert, number):
            self._writer.put(row)
        is_start = alert.phase is Phase.START
        is_sampled = is_start and self._sampling[alert.kind].take(alert.time)
        self._unsampled += is_start and not is_sampled
        self._snapshots.on_alert(alert, is_sampled=is_sampled)
        if is_sampled or not is_start:
            self._packets.on_alert(alert)
        if self.run.is_live:
            self._writer.commit()
            if is_sampled:
                self._save_soon()

    def on_notice(self, notice: Notice) -> None:
        if notice.status in (Status.HEAVY_DROPS, Status.DROPS_ENDED):
            self._is_dropping = notice.blind
        if notice.status is not Status.HEARTBEAT:
            values = notice.time, str(notice.status), printable(notice.message)
            self._writer.put(table_row("notices", values, *values))
            if self.run.is_live:
                self._save_soon()

    def on_statistics(self, statistics: Statistics) -> None:
        if not (sensor := self.run.sensor) or self._started is None:  # a replay of no packets
            return
        self._status = status = self._describe(statistics, sensor, self._started)
        if cause := statistics.sight_problem:  # it is known only some time after it began
            self._blind_since.setdefault(cause, status.time - statistics.unseen_for)
        self._follow_blind_times(status)
        if sensor.tracker.silenced.keys() - self._hits.keys():
            self._save_soon()
        if sensor.site.devices.changes != self._device_changes:
            self._device_changes = sensor.site.devices.changes
            self._next_save = min(self._next_save, time.monotonic() + DEVICE_SAVE)
        if self.run.is_over:
            self._snapshots.finish()
        if self.run.is_over or time.monotonic() >= self._next_save:
            self._next_save = time.monotonic() + self._save_interval
            self._save_interval = min(3 * self._save_interval, SLOWEST_SAVE)
            self._save(status, sensor, statistics)
        if self.run.is_live:
            self._server = self._server or self._serve_status()
            renew_grants(self._writer.path.parent)

    def health(self) -> dict[str, OutputHealth]:
        return {"history": OutputHealth(self._writer.problem, self._writer.lost)}

    def close(self) -> None:
        self._writer.close()
        self._stop_serving()

    def _save_soon(self) -> None:
        self._save_interval = SOONEST_SAVE
        self._next_save = min(self._next_save, time.monotonic() + SOONEST_SAVE / 2)

    def _describe(self, statistics: Statistics, sensor: "Sensor", started: int) -> RunStatus:
        problems = [
            f"interface {name} {problem}"
            for name, problem in statistics.interface_problems.items()
            if problem
        ]
        if statistics.sight_problem:
            problems.append(statistics.sight_problem)
        if self._is_dropping:
            problems.append("the kernel dropped many frames")
        return RunStatus(
            is_live=self.run.is_live,
            started=started,
            time=wall_clock() if self.run.is_live else self._writer.now,
            version=__version__,
            has_stopped=self.run.is_over,
            inputs=tuple(PurePath(path).name for path in self.run.paths[:MAX_INPUTS]),
            interfaces=statistics.interface_problems,
            outputs={name: health.problem for name, health in statistics.outputs.items()},
            detectors=self.config.detectors,
            counts=statistics.counts() | {"unsampled_incidents": self._unsampled},
            problems=tuple(problems),
            learning=tuple(sensor.learning()),
            peers=str(self.config.peers),
        )

    def _follow_blind_times(self, status: RunStatus) -> None:
        former = self._blind_since
        self._blind_since = {cause: former.get(cause, status.time) for cause in status.problems}
        for cause, since in (former | self._blind_since).items():
            row = table_row("blind_times", (since, cause), since, status.time, printable(cause))
            self._writer.put(row)

    def _save(self, status: RunStatus, sensor: "Sensor", statistics: Statistics) -> None:
        run = status.is_live, status.started, status.time, status.has_stopped, encode(status)
        self._writer.put(table_row("runs", None, self._run_id, *run))
        self._traffic.write()
        self._packets.write()
        if self.config.detectors:
            self._internet.write(sensor.site)
        self._snapshots.write()
        self._begin_contacts()
        if self._contacts:
            leads = statistics.summary.leads if self.run.is_over else sensor.leads()
            self._contacts.write(leads, is_last=self.run.is_over)
        for name, hits in sensor.tracker.silenced.items():
            if name and hits != self._hits.get(name):
                self._writer.put(table_row("silence_hits", name, name, self._run_id, hits))
        self._hits = dict(sensor.tracker.silenced)
        self._writer.commit()

    def _serve_status(self) -> StatusServer | None:
        assert self.config.state_dir
        with suppress(OSError):  # tried again each second, and `nad-ctl status` tells of it
            return StatusServer(self.config.state_dir, lambda: self._status)
        return None

    def _stop_serving(self) -> None:
        if self._server:
            self._server.close()
        self._server = None


def _limits(config: Config) -> Limits:
    return Limits(config.history_days, config.history_mb * MEGABYTE)
