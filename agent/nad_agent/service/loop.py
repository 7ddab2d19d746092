"""The live sensor: frames in, alerts out, and the chores in between."""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from nad_agent import __version__, wall_clock
from nad_agent.blocking.requester import Blocking, check_block_settings
from nad_agent.capture import devices
from nad_agent.capture.bpf import check_filter
from nad_agent.capture.frames import Frames
from nad_agent.capture.live import HOLD, LiveCapture
from nad_agent.capture.ring import RingSettings
from nad_agent.config import Config
from nad_agent.config.schema import Topic
from nad_agent.decisions.following import Decisions
from nad_agent.errors import NadError, UsageError
from nad_agent.failure_log import FailureLog
from nad_agent.incidents.alert import Alert
from nad_agent.notices import Notice, Status
from nad_agent.outputs.builder import Outputs, check_outputs
from nad_agent.outputs.protocol import Run
from nad_agent.outputs.terminal import printable
from nad_agent.policy import AllowRule, Network
from nad_agent.sensor import Sensor
from nad_agent.service.digest import WeeklyDigest
from nad_agent.service.health import HealthWatch, SilenceWatch
from nad_agent.service.sight import SightWatch
from nad_agent.service.systemd import Notifier
from nad_agent.settings import OwnTraffic
from nad_agent.state.folder import FolderClaim
from nad_agent.state.keeper import StateKeeper
from nad_agent.state.replays import forget_earlier_state
from nad_agent.statistics import Statistics
from nad_agent.tables.memory import keep_freed_heap
from nad_agent.worker import worker_for_this_machine

if TYPE_CHECKING:
    from nad_agent.service.metrics import MetricsEndpoint

POLL_SECONDS = 0.25
CHORE_SECONDS = 1.0
DRAIN_SECONDS = 2.0

log = logging.getLogger(__name__)


def serve(config: Config, load_config: Callable[[], Config]) -> None:
    """Runs until SIGTERM or SIGINT. SIGHUP calls `load_config`."""
    signals: set[int] = set()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.add(received))
    _check(config)
    keep_freed_heap()
    with ExitStack() as resources:
        service = Service(config, resources)
        while not signals - {signal.SIGHUP}:
            if signal.SIGHUP in signals:
                signals.remove(signal.SIGHUP)
                service.reload(load_config)
            service.step()
        service.stop()


def _check(config: Config) -> None:
    if not config.interfaces:
        raise UsageError("interfaces: name at least one")
    if config.block and not config.state_dir:
        raise UsageError("block: the enforcer is reached by the state folder; set `state_dir`")
    if Topic.DIGEST in config.notify_about and not config.state_dir:
        raise UsageError("notify_about: the digest is made from the history; set `state_dir`")
    check_block_settings(config)
    if config.filter:
        check_filter(config.filter, config.interfaces)


class _Site(NamedTuple):
    """What changes without a reload."""

    networks: tuple[Network, ...] = ()
    own_traffic: OwnTraffic = ()
    silences: tuple[AllowRule, ...] = ()


class Service:
    def __init__(self, config: Config, resources: ExitStack) -> None:
        self._config = config
        self._systemd = Notifier()
        self._capture = LiveCapture()
        self._claim = resources.enter_context(FolderClaim(config.state_dir))
        self._folder_failure = FailureLog("the state folder")
        self._run = Run(is_live=True)
        self._outputs = outputs = resources.enter_context(closing(Outputs(config, self._run)))
        self._decisions, self._blocking, self._digest = None, None, None
        if config.state_dir:
            forget_earlier_state(config.state_dir)
            self._decisions = Decisions(config.state_dir)
            self._blocking = resources.enter_context(closing(Blocking(config)))
            self._digest = WeeklyDigest(config.state_dir)
        self._networks: dict[str, set[Network]] = {}
        self._site, settings = _Site(), config.sensor_settings()
        self._sight = SightWatch()
        taps = outputs, self._sight
        self._worker = resources.enter_context(closing(worker_for_this_machine()))
        self._sensor = Sensor(
            settings, self._on_alert, outputs.on_flows, self._announce, taps, worker=self._worker
        )
        self._run.sensor = self._sensor
        self._keeper = StateKeeper(config.state_dir, self._sensor)
        self._metrics: MetricsEndpoint | None = None
        self._silence = SilenceWatch()
        self._health = HealthWatch(time.monotonic())
        self._configure_capture_and_metrics()
        self._tell(Status.STARTED, f"version {__version__} watches {', '.join(config.interfaces)}")
        self._do_chores()
        self._systemd.send("READY=1")

    def step(self) -> None:
        self._read(POLL_SECONDS)
        self._systemd.feed_watchdog()
        if time.monotonic() >= self._next_chores:
            self._do_chores()

    def reload(self, load_config: Callable[[], Config]) -> None:
        self._worker.wait()
        self._systemd.send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            config = self._without_restart(load_config())
            _check(config)
            check_outputs(config, self._run)
            self._sensor.reconfigure(config.sensor_settings(*self._site))
            self._keeper.restore()
        except NadError as error:
            self._say(logging.ERROR, f"reload failed, so the old settings stay: {error}")
            self._configure_outputs()  # logrotate still wants the files opened anew
        else:
            self._config = config
            self._configure_outputs()
            self._drain()
            self._configure_capture_and_metrics()
            self._say(logging.INFO, "reloaded the configuration and models")
        self._do_chores()
        self._systemd.send("READY=1")

    def stop(self) -> None:
        self._systemd.send("STOPPING=1")
        self._drain()
        if frames := self._capture.close():
            self._feed(frames)
        self._sensor.finish()
        self._renew_state_folder()
        self._keeper.save()
        self._run.is_over = True
        statistics = self._statistics()
        self._tell(Status.STOPPED, statistics.line(), statistics)
        self._outputs.on_statistics(statistics)

    def _drain(self) -> None:
        """Reads what was captured until now, before a ring may be closed."""
        until, deadline = wall_clock(), time.monotonic() + DRAIN_SECONDS
        while (self._read(HOLD / 4e6) or 0) < until and time.monotonic() < deadline:
            pass
        self._worker.wait()

    def _read(self, timeout: float) -> int | None:
        frames, complete_until = self._capture.read(timeout)
        if self._outputs.own_traffic() != self._site.own_traffic:
            self._worker.wait()
            self._follow_site()
        if frames:
            self._feed(frames)
        elif complete_until:
            self._sensor.tick(complete_until)
        return complete_until

    def _feed(self, frames: Frames) -> None:
        self._outputs.tell_of_frames(frames, self._worker)
        self._sensor.feed(frames)

    def _do_chores(self) -> None:
        self._worker.wait()
        moment = time.monotonic()
        self._next_chores = moment + CHORE_SECONDS
        self._capture.check()
        self._follow_site()
        self._renew_state_folder()
        self._keeper.save_if_due(moment)
        verified = self._sensor.tracker.take_verified()
        for item in self._blocking.news(verified) if self._blocking else ():
            if isinstance(item, Notice):
                self._announce(item)
            else:
                self._on_alert(item)
        wants_digest = Topic.DIGEST in self._config.notify_about
        if wants_digest and self._digest and (digest := self._digest.notice_if_due(wall_clock())):
            self._announce(digest)
        statistics = self._statistics()
        for status, words in self._health.check(statistics, moment, self._config.heartbeat_seconds):
            self._tell(status, words, statistics if status is Status.HEARTBEAT else None)
        self._outputs.on_statistics(statistics)
        if self._metrics:
            self._metrics.publish(statistics)

    def _on_alert(self, alert: Alert) -> None:
        self._outputs.on_alert(self._blocking.amend(alert) if self._blocking else alert)

    def _configure_outputs(self) -> None:
        self._outputs.configure(self._config)
        if self._blocking:
            self._blocking.configure(self._config)

    def _renew_state_folder(self) -> None:
        try:
            if self._claim.renew():
                log.warning("%s was deleted, so it is made again", self._config.state_dir)
                self._folder_failure.end()
                self._keeper.save()
                self._configure_outputs()
        except NadError as error:
            self._folder_failure.begin(str(error))

    def _follow_site(self) -> None:
        """Home networks change with the machine's addresses, as after a new IPv6 prefix."""
        for name in self._config.interfaces:  # while away, an interface keeps its last networks
            self._networks[name] = devices.prefixes(name) or self._networks.get(name, set())
        found = {network for name in self._config.interfaces for network in self._networks[name]}
        if self._decisions:
            self._decisions.apply(self._sensor)
        rules = self._decisions.allow_rules() if self._decisions else ()
        if (site := _Site(tuple(found), self._outputs.own_traffic(), rules)) != self._site:
            self._site, settings = site, self._config.sensor_settings(*site)
            self._sensor.configure_site(settings.policy, settings.own_traffic)

    def _without_restart(self, config: Config) -> Config:
        fixed = {key: getattr(self._config, key) for key in ("max_flows", "state_dir")}
        for key, value in fixed.items():
            if getattr(config, key) != value:
                log.warning("%s: the new value takes a restart", key)
        return replace(config, **fixed)

    def _configure_capture_and_metrics(self) -> None:
        config = self._config
        settings = RingSettings(config.filter, config.promiscuous, config.buffer_mb, config.names)
        self._capture.configure(config.interfaces, settings)
        if self._metrics and self._metrics.address != config.metrics:
            self._metrics.close()
            self._metrics = None
        if config.metrics and not self._metrics:
            from nad_agent.service.metrics import MetricsEndpoint

            self._metrics = MetricsEndpoint(config.metrics)

    def _statistics(self) -> Statistics:
        summary = self._sensor.summary(with_leads=self._run.is_over)
        summary.kernel_drops = self._capture.drops()
        limit, moment = self._config.max_silence_seconds, time.monotonic()
        problems = {
            interface.name: self._silence.problem(interface, moment, limit)
            for interface in self._capture.interfaces
        }
        health = self._outputs.health()
        if self._decisions and self._blocking:
            health = self._decisions.health() | health | self._blocking.health()
        sight = self._sight.problem(self._config.interfaces)
        sight = None if self._config.only_self else sight
        return Statistics(summary, problems, health, sight, self._sight.unseen_for)

    def _tell(self, status: Status, words: str, statistics: Statistics | None = None) -> None:
        self._announce(
            Notice(wall_clock(), status, words, statistics.counts() if statistics else {})
        )

    def _announce(self, notice: Notice) -> None:
        line = notice.message if notice.blind else f"{notice.status}: {notice.message}"
        self._say(logging.WARNING if notice.blind else logging.INFO, line)
        self._outputs.on_notice(notice)

    def _say(self, level: int, line: str) -> None:
        """In the log, and at the top of `systemctl status`."""
        log.log(level, "%s", line)
        self._systemd.send(f"STATUS={printable(line)}")
