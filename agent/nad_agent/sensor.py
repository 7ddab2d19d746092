"""The core that replay and live capture both drive: frames in; flows and alerts out.

It reads no clock, and no file but the models. The same packets give the same events.
"""

import weakref
from collections.abc import Callable, Collection
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nad_agent.capture.frames import Frames
from nad_agent.incidents.policy import Policy
from nad_agent.kinds import Detector
from nad_agent.limits import MAX_FLOWS
from nad_agent.meter.meter import Meter
from nad_agent.meter.records import Records, as_number
from nad_agent.resources import MODELS
from nad_agent.summary import Summary

if TYPE_CHECKING:
    from nad_agent.detect.latency import LatencyState
    from nad_agent.detection import Detection
    from nad_agent.incidents.alert import Alert

OwnTraffic = tuple[tuple[str, str, int], ...]  # source, destination and its port


class SensorSettings(NamedTuple):
    detectors: Collection[Detector] = tuple(Detector)
    models: Path | None = None  # the shipped ones
    policy: Policy = Policy()
    max_flows: int = MAX_FLOWS  # only read at the start
    own_traffic: OwnTraffic = ()  # metered, but hidden from the detectors


class Sensor:
    def __init__(
        self,
        settings: SensorSettings,
        on_alert: Callable[["Alert"], None],
        on_flows: Callable[[Records], None] | None = None,
    ) -> None:
        self._on_alert = on_alert
        # With no cycle, the tables are freed as soon as the sensor is dropped.
        observe = partial(Sensor._observe, weakref.proxy(self))
        self._meter = Meter(settings.max_flows, on_flows, observe)
        self._detection: Detection | None = None
        self.reconfigure(settings)

    def reconfigure(self, settings: SensorSettings) -> None:
        """Load the models anew, keeping flows and incidents. On `UsageError` nothing changes."""
        panel = None
        if scorers := [d for d in (Detector.EBF, Detector.AE2) if d in settings.detectors]:
            from nad_agent.detect.models import load_panel

            panel = load_panel(settings.models or MODELS, scorers)
        self.flush()
        if settings.detectors or self._detection:
            self._detecting().panel = panel
        self._meter.dispatch.watch(
            snapshots=bool(scorers), handshakes=Detector.WIGNER in settings.detectors
        )
        self.configure_site(settings.policy, settings.own_traffic)

    def configure_site(self, policy: Policy, own_traffic: OwnTraffic) -> None:
        if self._detection:
            self._detection.site.policy = policy
        self._meter.dispatch.sampler.set_exempt(
            {
                (as_number(ip_address(source)), as_number(ip_address(destination)), port)
                for source, destination, port in own_traffic
            }
        )

    def feed(self, frames: Frames, *, flush: bool = True) -> None:
        """Without `flush`, results wait until there are enough to handle cheaply."""
        if self._detection:
            self._detection.site.interfaces = frames.interfaces
        self._meter.feed(frames)
        if flush:
            self.flush()

    def tick(self, time: int) -> None:
        """No packet up to this time, in microseconds since the epoch, is still to come."""
        self._meter.tick(time)
        self.flush()

    def hurry(self) -> None:
        """Score the newest flows now, for want of a later packet to move the clock."""
        self._meter.hurry()
        self.flush()

    def flush(self) -> None:
        self._meter.flush()

    def finish(self) -> None:
        """Write the open flows and end the incidents."""
        self._meter.finish()
        if self._detection:
            self._detection.tracker.finish(self._meter.now)

    def export_baselines(self) -> "LatencyState":
        return self._detecting().latency.export()

    def restore_baselines(self, state: "LatencyState") -> None:
        self._detecting().latency.restore(state)

    def summary(self) -> Summary:
        meter, sampler = self._meter, self._meter.dispatch.sampler
        summary = Summary(
            packets=meter.packets,
            flows=meter.dispatch.written,
            open_flows=meter.table.open_rows,
            skipped=meter.skipped,
            evicted_flows=meter.table.evicted,
            evicted_hosts=sampler.context.evicted,
            snapshots=sampler.taken,
            unscored_snapshots=sampler.left_out,
            clock_steps=meter.clock_steps,
        )
        if self._detection:
            tracker = self._detection.tracker
            summary.incidents, summary.open_incidents = tracker.started, len(tracker.open)
            summary.evicted_incidents = tracker.evicted
            summary.evicted_series = self._detection.latency.evicted
            summary.silenced_findings = tracker.silenced
        return summary

    def _detecting(self) -> "Detection":
        """Made on first use, so that a run which only meters imports none of it."""
        if self._detection is None:
            from nad_agent.detection import Detection

            self._detection = Detection(self._on_alert)
        return self._detection

    def _observe(self, snapshots: Records, handshakes: Records, now: int) -> None:
        if self._detection:
            self._detection.site.epoch = self._meter.epoch
            self._detection.observe(snapshots, handshakes, now)
