"""Turns the handshake stream into incidents of kind `latency`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nad_agent import DAY
from nad_agent.detectors.latency.changes import (
    CONNECTION,
    ChangeFinder,
    LatencyChange,
    LatencyState,
)
from nad_agent.detectors.protocol import Detector, StateFormat
from nad_agent.incidents.alert import Phase, Severity, Traffic
from nad_agent.incidents.filters import Framing, Selection, packet_filter
from nad_agent.incidents.finding import Finding
from nad_agent.incidents.incident import ANY_FLOOD, Description, Incident, Key, party_key
from nad_agent.incidents.site import Site
from nad_agent.incidents.tracker import Placement, Tracker
from nad_agent.kinds import FLOOD, LATENCY
from nad_agent.meter.handshakes import HANDSHAKES
from nad_agent.meter.identity import identities
from nad_agent.meter.records import TCP, Records, copied, from_first_sender, packed, unpacked
from nad_agent.meter.streams import Batch
from nad_agent.summary import Summary

UPLINK = Key("slow uplink", DAY)


class Confirmed(NamedTuple):
    change: LatencyChange
    flow: Records  # the one that decided it


def finding_of(change: LatencyChange, flow: Records) -> Finding[Confirmed]:
    details = Confirmed(change, flow)
    return Finding(change.time, LATENCY, change.client, change.server, change.port, 0, details)


class LatencyDetector(Detector):
    streams = (HANDSHAKES,)
    state_format = StateFormat("baselines", {1: LatencyState})

    def __init__(self, site: Site) -> None:
        self.site = site
        self._finder = ChangeFinder()

    def observe(self, batch: Batch) -> Iterator[Finding[Confirmed]]:
        flows = batch.of(HANDSHAKES)
        for change in self._finder.observe(_connections(flows)) if len(flows) else ():
            yield finding_of(change, copied(flows[change.row : change.row + 1]))

    def group(self, finding: Finding[Confirmed], tracker: Tracker) -> Placement | None:
        change, now = finding.details.change, finding.time
        cause = change.cause
        keys = [Key(party_key(LATENCY, change.client, change.server), DAY)]
        if cause.is_widespread:
            keys = [UPLINK] if change.is_uplink else [*keys, UPLINK]
        slowdown = tracker.find(keys, now)
        has_had_incident, cause.has_had_incident = cause.has_had_incident, True
        if slowdown is None:
            floods = [Key(party_key(FLOOD, change.client, change.server))]
            if flood := tracker.find([*floods, ANY_FLOOD] if cause.is_widespread else floods, now):
                flood.remarks["wigner"] = "; ".join(change.evidence[: 1 + change.is_uplink])
                return None
            if has_had_incident:  # a change that pauses, or outlasts its flood, is still one
                return None
            slowdown = Slowdown(change)
        assert isinstance(slowdown, Slowdown)
        slowdown.latest = finding.details
        slowdown.deadline = max(slowdown.deadline, now + change.hold)
        return Placement(slowdown, keys)

    def add_counts(self, summary: Summary) -> None:
        summary.evicted_series = self._finder.evicted

    def export_state(self) -> LatencyState | None:
        state = self._finder.export()
        return state if state.baselines else None

    def restore_state(self, state: LatencyState) -> None:
        self._finder.restore(state)


class Slowdown(Incident):
    latest: Confirmed

    def __init__(self, first: LatencyChange) -> None:
        super().__init__()
        self._first = first

    def describe(self, phase: Phase) -> Description:
        change, flow = self.latest
        framing = Framing.of_flow(flow[0])
        server = None if change.is_uplink else unpacked(change.server)
        macs = from_first_sender(flow, flow["destination"]["mac"], flow["source"]["mac"])
        return Description(
            kind=LATENCY,
            title="latency change on many servers" if change.is_uplink else None,
            severity=Severity.LOW,
            first_seen=self._first.since,
            last_seen=change.time,
            source=change.client,
            destination=change.server,
            protocol=TCP,
            port=None if change.is_uplink else change.port,
            detectors=("wigner",),
            score=change.score,
            evidence=change.evidence,
            filter=packet_filter(Selection(destination=server, protocol=TCP), framing),
            traffic=Traffic(flows=change.connections),
            framing=framing,
            community_id=identities(flow)[0][-1],
            destination_mac=int(macs[0]),
            source_verified=True,  # by its handshakes
            picture=(self._first if self._first.server == change.server else change).view,
        )


def _connections(flows: Records) -> Records:
    ends, row = flows["ends"], flows["row"]
    connections = np.empty(len(flows), CONNECTION)
    connections["time"] = flows["counted"]["time"]
    connections["server"] = packed(ends["destination"])
    connections["client"] = packed(ends["source"])
    connections["port"] = ends["destination_port"]
    connections["syn_ack"] = row["syn_ack_rtt"]
    connections["ack"] = np.where(row["ack_rtt"] < 0, np.nan, row["ack_rtt"])
    connections["bytes_up"] = row["forward"]["length"]["total"]
    connections["bytes_down"] = row["backward"]["length"]["total"]
    return connections
