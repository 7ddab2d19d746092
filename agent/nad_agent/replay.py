"""Drives the sensor from capture files. Whatever goes wrong, the results so far are written."""

import logging
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from nad_agent import SECOND
from nad_agent.capture.files import CaptureSet, is_stream
from nad_agent.capture.frames import Frames
from nad_agent.config import Config
from nad_agent.decisions.following import Decisions
from nad_agent.errors import NadError
from nad_agent.history.reader import open_history
from nad_agent.incidents.alert import Alert
from nad_agent.outputs.builder import Outputs
from nad_agent.outputs.progress import ProgressBar
from nad_agent.outputs.protocol import Run
from nad_agent.outputs.verdict import closing_lines, why_nothing_was_metered
from nad_agent.sensor import Sensor
from nad_agent.state.keeper import StateKeeper
from nad_agent.state.replays import begin_replay
from nad_agent.statistics import Statistics
from nad_agent.summary import Summary
from nad_agent.tables.memory import keep_freed_heap
from nad_agent.worker import worker_for_this_machine

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.1  # for which a busy pipe's results may wait, to be handled together
IDLE_SECONDS = 1.5  # by which a live pipe's packets may be late; tcpdump holds them for 1 s
LIVE_SECONDS = 60  # a pipe is live if its packets are at most this old when they come


def replay(paths: Sequence[str], config: Config) -> int:
    """Returns the exit status."""
    keep_freed_heap()
    return _Replay(paths, config).run()


def _replay_starts(folder: Path) -> list[int]:
    with suppress(NadError), open_history(folder) as history:
        return history.column("SELECT first_seen FROM runs WHERE NOT is_live")
    return []


class _StopError(Exception):
    """Leaves a read that is waiting on a pipe."""


class _Replay:
    def __init__(self, paths: Sequence[str], config: Config) -> None:
        self._config, self._is_streaming = config, any(map(is_stream, paths))
        self._began = time.monotonic()
        self._input_faults: list[NadError] = []
        self._signal = 0  # the one that interrupted the run
        self._link_types: set[int] = set()
        self._latest_packet = 0  # that the sensor was given
        self._live_packet: tuple[int, float] | None = None  # its time, and when it came
        self._decisions = Decisions(config.state_dir) if config.state_dir else None
        self._keeper: StateKeeper | None = None  # from the first frame on
        self._filter = None
        if config.filter:
            from nad_agent.capture.bpf import FrameFilter

            self._filter = FrameFilter(config.filter)
        self._captures = CaptureSet(paths, self._on_idle)
        self._run = Run(is_live=False, paths=paths, captures=self._captures)
        self._outputs = Outputs(config, self._run)
        self._progress = ProgressBar(paths)
        self._worker = worker_for_this_machine()

    def run(self) -> int:
        with closing(self._outputs), closing(self._progress), closing(self._worker):
            summary = self._analyse()
        faults = [*self._captures.faults, *self._faults]
        for fault in faults:
            log.error("%s", fault)
        if self._signal:
            names = ", ".join(file.name for file in self._captures.files if file.frames)
            log.error(
                "interrupted after %s packets of %s", f"{summary.packets:,}", names or "input"
            )
            return 128 + self._signal
        if faults:
            return max(fault.exit_status for fault in faults)
        if not (summary.flows or summary.arp_packets):
            names = ", ".join(file.name for file in self._captures.files)
            matching = " match the filter" if self._filter and not summary.packets else ""
            why = why_nothing_was_metered(summary, self._link_types)
            log.warning("%s: %s%s", names, why, matching)
        seconds = time.monotonic() - self._began
        learning, has_detectors = self._sensor.learning(), bool(self._config.detectors)
        for line in closing_lines(summary, seconds, learning, has_detectors=has_detectors):
            log.info("%s", line)
        return 0

    def _analyse(self) -> Summary:
        outputs, run = self._outputs, self._run
        decisions = self._decisions
        rules = decisions.allow_rules() if decisions else ()
        settings = self._config.sensor_settings(extra_rules=rules)
        # Many captures need no model. The user's own, or a pipe's, must not fail halfway.
        settings = settings._replace(defers_models=not (settings.models or self._is_streaming))
        on_flows = outputs.on_flows if outputs.wants_flows else None
        self._sensor = Sensor(
            settings, self._on_alert, on_flows, outputs.on_notice, [outputs], worker=self._worker
        )
        run.sensor = self._sensor
        with self._interruptible():
            try:
                with suppress(_StopError):
                    self._stop_if_asked()
                    self._read()
            except NadError as fault:
                self._input_faults.append(fault)
            run.stopped_by = "a signal" if self._signal else "an error" if self._faults else None
            self._worker.submit(self._progress.close, 0)
            self._sensor.finish()
        if self._keeper:
            self._keeper.save()
        summary = self._sensor.summary(with_leads=True)
        run.is_over = True
        run.has_no_results = bool(run.stopped_by or self._captures.faults) and not summary.packets
        health = (decisions.health() if decisions else {}) | outputs.health()
        outputs.on_statistics(Statistics(summary, {}, health))
        return summary

    @property
    def _faults(self) -> list[NadError]:
        """Those that stop the run. A damaged file does not."""
        return [*self._input_faults, *self._outputs.faults]

    def _read(self) -> None:
        flush_at = 0.0
        for batch in self._captures.batches():
            self._keeper = self._keeper or self._restore_state(batch)
            frames = self._filter.apply(batch) if self._filter else batch
            self._link_types.add(int(batch.index["link"][0]))
            if len(frames.index):
                self._latest_packet = int(frames.index["time"][-1])
            if abs(time.time() - (newest := int(batch.index["time"][-1])) / SECOND) < LIVE_SECONDS:
                self._live_packet = newest, time.monotonic()
            self._outputs.tell_of_frames(frames, self._worker)
            self._sensor.feed(frames, flush=False)
            if self._is_streaming and time.monotonic() >= flush_at:
                self._sensor.flush()
                flush_at = time.monotonic() + FLUSH_SECONDS
            # In turn with the alerts, which clear the bar for their lines.
            self._worker.submit(partial(self._progress.show, self._captures.bytes_read), 0)
            self._stop_if_asked()

    def _restore_state(self, first: Frames) -> StateKeeper:
        folder = self._config.state_dir
        source = begin_replay(folder, first, _replay_starts(folder)) if folder else None
        self._run.is_recorded = source is not None
        keeper = StateKeeper(source and folder, self._sensor, source)
        if self._decisions:
            self._decisions.apply(self._sensor)
        return keeper

    def _on_idle(self, seconds: float) -> None:
        if seconds > IDLE_SECONDS and self._live_packet:
            packet_time, arrival = self._live_packet
            silence = time.monotonic() - arrival - IDLE_SECONDS
            self._sensor.tick(packet_time + round(silence * SECOND))
        elif seconds > IDLE_SECONDS:
            # No time passes in a stored capture, however slowly it is piped in.
            self._sensor.tick(self._latest_packet)
        self._sensor.flush()
        self._stop_if_asked()

    def _stop_if_asked(self) -> None:
        if self._signal or self._faults:
            raise _StopError

    def _on_alert(self, alert: Alert) -> None:
        self._progress.clear()
        self._outputs.on_alert(alert)

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """A signal stops the reading between batches, where the sensor's state is whole."""

        def note(number: int, _: object) -> None:
            self._signal = number
            signal.signal(number, signal.SIG_DFL)  # a second one ends even a blocked write

        before = {each: signal.signal(each, note) for each in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)
