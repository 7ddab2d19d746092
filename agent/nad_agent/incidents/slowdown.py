"""An incident of kind `latency`."""

from nad_agent.detect.latency import LatencyChange
from nad_agent.incidents.alert import Alert, Severity, Traffic
from nad_agent.incidents.filters import Selection, packet_filter
from nad_agent.incidents.incident import QUIET_TIME, Incident, Setting, Site
from nad_agent.kinds import Detector, Kind
from nad_agent.meter.records import TCP, Records, copied, unpacked


class Slowdown(Incident):
    def __init__(self, change: LatencyChange) -> None:
        super().__init__()
        self._first = change

    def add(self, change: LatencyChange, flow: Records) -> None:
        self._latest, self._flow = change, copied(flow)
        self.deadline = max(self.deadline, change.time + max(change.hold, QUIET_TIME))

    @property
    def is_confirmed(self) -> bool:
        return True  # the detector has done that

    def alert(self, setting: Setting, site: Site) -> Alert:
        change = self._latest
        client, server = unpacked(change.client), unpacked(change.server)
        place = site.place(self._flow, client, server)
        place["src_mac"] = None  # the flow need not be the busiest client's
        selection = Selection(destination=None if change.shared else server, protocol=TCP)
        return Alert(
            **setting,
            **place,
            kind=Kind.LATENCY,
            title="latency change on many servers" if change.shared else "latency change",
            severity=Severity.LOW,
            first_seen=self._first.since + self.first_epoch,
            last_seen=change.time + self.last_epoch,
            dest_port=None if change.shared else change.port,
            detectors=(Detector.WIGNER,),
            score=change.score,
            evidence=change.evidence,
            filter=packet_filter(selection, self._flow[0]),
            traffic=Traffic(flows=change.connections),
            series=(self._first if self._first.server == change.server else change).view,
        )
