"""Joins the detectors to the incident tracker."""

from collections.abc import Callable, Iterable
from heapq import merge
from operator import attrgetter

import numpy as np

from nad_agent.detect.finding import Finding
from nad_agent.detect.latency import CONNECTION, LatencyChange, LatencyDetector
from nad_agent.detect.panel import Panel
from nad_agent.incidents.alert import Alert
from nad_agent.incidents.incident import Site
from nad_agent.incidents.policy import Policy
from nad_agent.incidents.tracker import Tracker
from nad_agent.meter.records import Records, packed


class Detection:
    def __init__(self, on_alert: Callable[[Alert], None]) -> None:
        self.site = Site(Policy())
        self.tracker = Tracker(self.site, on_alert)
        self.latency = LatencyDetector()
        self.panel: Panel | None = None

    def observe(self, snapshots: Records, handshakes: Records, now: int) -> None:
        findings = self.panel.findings(snapshots) if self.panel else []
        changes = self.latency.observe(_connections(handshakes)) if len(handshakes) else []
        items: Iterable[Finding | LatencyChange] = merge(findings, changes, key=attrgetter("time"))
        for item in items:
            if isinstance(item, Finding):
                self.tracker.add_finding(item)
            else:
                self.tracker.add_change(item, handshakes[item.row : item.row + 1])
        self.tracker.advance(now)


def _connections(flows: Records) -> Records:
    ends, row = flows["ends"], flows["row"]
    connections = np.empty(len(flows), CONNECTION)
    connections["time"] = flows["credit"]["time"]
    connections["server"] = packed(ends["destination"])
    connections["client"] = packed(ends["source"])
    connections["port"] = ends["destination_port"]
    connections["syn_ack"] = row["syn_ack_rtt"]
    connections["ack"] = np.where(row["ack_rtt"] < 0, np.nan, row["ack_rtt"])
    connections["bytes_up"] = row["forward"]["length"]["total"]
    connections["bytes_down"] = row["backward"]["length"]["total"]
    return connections
