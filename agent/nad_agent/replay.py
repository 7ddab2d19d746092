"""Drives the sensor from capture files. Whatever goes wrong, the results so far are written."""

import logging
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from nad_agent import SECOND
from nad_agent.capture.files import CaptureSet, is_stream
from nad_agent.config import Config
from nad_agent.errors import NadError
from nad_agent.incidents.alert import Alert
from nad_agent.meter.records import Records
from nad_agent.notices import Notice
from nad_agent.outputs.alerts import AlertOutputs
from nad_agent.outputs.progress import Progress
from nad_agent.outputs.results import FlowFile, begin_report, require_writable
from nad_agent.outputs.summary_json import write_summary
from nad_agent.outputs.verdict import closing_line, why_nothing_was_metered
from nad_agent.sensor import Sensor
from nad_agent.state.keeper import StateKeeper

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.1  # for which a busy pipe's results may wait, to be handled together
IDLE_SECONDS = 1.5  # of silence on a live pipe, after which waiting flows are scored
LIVE_SECONDS = 60  # a pipe is live if its packets are at most this old


def replay(paths: Sequence[str], config: Config) -> int:
    """Returns the exit status."""
    return _Replay(paths, config).run()


class _StopError(Exception):
    """Leaves a read that is waiting on a pipe."""


class _Replay:
    def __init__(self, paths: Sequence[str], config: Config) -> None:
        self._paths, self._config = paths, config
        self._began = time.monotonic()
        self._faults: list[NadError] = []
        self._signal = 0  # the one that interrupted the run
        self._link_types: set[int] = set()
        self._latest_packet = 0

        for path, content in (
            (config.flows, "flows"),
            (config.summary, "the summary"),
            (config.report, "the report"),
        ):
            if path:
                require_writable(path, content)
        self._report = begin_report(config.report, paths, config) if config.report else None
        self._filter = None
        if config.filter:
            from nad_agent.capture.bpf import FrameFilter

            self._filter = FrameFilter(config.filter)
        settings = config.sensor_settings()
        wants_flows = config.flows or config.report
        on_flows = self._write_flows if wants_flows else None
        self._sensor = Sensor(settings, self._send, on_flows, self._announce)
        self._captures = CaptureSet(paths, self._on_idle)
        self._outputs = AlertOutputs(config, live=False)
        self._flow_file = FlowFile(config.flows) if config.flows else None
        self._progress = Progress(paths)

    def run(self) -> int:
        keeper = StateKeeper(self._config.state_dir, self._sensor)
        with self._interruptible():
            with suppress(_StopError), self._noting_faults():
                self._read()
            stopped_by = "a signal" if self._signal else "an error" if self._faults else None
            self._progress.close()
            self._sensor.finish()
        keeper.save()
        self._close_outputs(stopped_by)

        faults = [*self._captures.faults, *self._faults]
        for fault in faults:
            log.error("%s", fault)
        summary = self._sensor.summary()
        if self._signal:
            names = ", ".join(file.name for file in self._captures.files if file.frames)
            log.error(
                "interrupted after %s packets of %s", f"{summary.packets:,}", names or "input"
            )
            return 128 + self._signal
        if faults:
            return max(fault.exit_status for fault in faults)
        if not summary.flows:
            names = ", ".join(file.name for file in self._captures.files)
            matching = " match the filter" * bool(self._filter and not summary.packets)
            why = why_nothing_was_metered(summary, self._link_types)
            log.warning("%s: %s%s", names, why, matching)
        seconds = time.monotonic() - self._began
        log.info("%s", closing_line(summary, seconds, has_detectors=bool(self._config.detectors)))
        return 0

    def _read(self) -> None:
        is_streaming = any(map(is_stream, self._paths))
        flush_at = 0.0
        for batch in self._captures.batches():
            frames = self._filter.apply(batch) if self._filter else batch
            self._link_types.add(int(batch.index["link"][0]))
            self._latest_packet = int(batch.index["time"][-1])
            self._sensor.feed(frames, flush=False)
            if self._report:
                self._report.timeline.add(frames.index)
            if is_streaming and time.monotonic() >= flush_at:
                self._sensor.flush()
                flush_at = time.monotonic() + FLUSH_SECONDS
            self._progress.show(self._captures.bytes_read)
            self._stop_if_asked()

    def _on_idle(self, seconds: float) -> None:
        self._sensor.flush()
        self._stop_if_asked()
        # A stored capture that is piped in slowly must give the same events as its file.
        if seconds >= IDLE_SECONDS and time.time() - self._latest_packet / SECOND < LIVE_SECONDS:
            self._sensor.review_newest()

    def _stop_if_asked(self) -> None:
        if self._signal or self._faults:
            raise _StopError

    def _send(self, alert: Alert) -> None:
        self._progress.clear()
        if self._report:
            self._report.incidents.add(alert)
        with self._noting_faults():
            self._outputs.send(alert)

    def _announce(self, notice: Notice) -> None:
        with self._noting_faults():
            self._outputs.announce(notice)

    def _write_flows(self, flows: Records) -> None:
        if self._report:
            self._report.talkers.add(flows)
        if self._flow_file:
            with self._noting_faults():
                self._flow_file.write(flows)

    def _close_outputs(self, stopped_by: str | None) -> None:
        if self._flow_file and self._may_write(self._config.flows):
            with self._noting_faults():
                self._flow_file.close()
        if self._config.summary and self._may_write(self._config.summary):
            with self._noting_faults():
                write_summary(self._config.summary, self._sensor.summary())
        if self._report and self._may_write(self._config.report):
            with self._noting_faults():
                self._report.write(self._captures, self._sensor.summary(), stopped_by)
        with self._noting_faults():
            self._outputs.close()

    def _may_write(self, path: Path | None) -> bool:
        """A run that failed before its first packet leaves an earlier run's file as it is."""
        has_failed = self._signal or self._faults or self._captures.faults
        is_in_vain = has_failed and not self._sensor.summary().packets
        return not (is_in_vain and path and path.is_file())

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        """One failed output must not cost the others their results."""
        try:
            yield
        except NadError as fault:
            if str(fault) not in map(str, self._faults):
                self._faults.append(fault)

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
