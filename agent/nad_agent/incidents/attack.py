"""An incident made of EBF's and AE2's findings: who attacks whom, and in what way."""

import zlib
from collections.abc import Hashable
from ipaddress import IPv6Network

import numpy as np

from nad_agent.detect.finding import Finding
from nad_agent.incidents.alert import Alert, Direction, Phase, Severity
from nad_agent.incidents.evidence import Evidence, Shape
from nad_agent.incidents.filters import Selection, packet_filter
from nad_agent.incidents.grouping import DENIALS
from nad_agent.incidents.incident import QUIET_TIME, Incident, Setting, Site
from nad_agent.incidents.poll import Poll
from nad_agent.kinds import Detector, Kind
from nad_agent.meter.outbox import SNAPSHOT
from nad_agent.meter.records import SECOND, TCP, UDP, unpacked

CONFIRMING_FINDINGS = 6
BUSY_FLOW_FINDINGS = 2  # what a finding in a busy flow counts for
CONFIRMING_TIME = 60 * SECOND  # the longest wait for the next of them
BACKGROUND_TIME = 86_400 * SECOND

_NO_SNAPSHOT = np.empty(0, SNAPSHOT)


class Attack(Incident):
    def __init__(self, finding: Finding) -> None:
        super().__init__()
        self.kinds: Poll[Kind] = Poll()
        self.attackers: Poll[bytes] = Poll()  # an outside IPv6 source is its /64
        self.sources: Poll[bytes] = Poll()
        self.victims: Poll[bytes] = Poll()
        self.protocols: Poll[int] = Poll()
        self.ports: Poll[int] = Poll()
        self._began = finding.time
        self._first = self._latest = _Kept(finding)
        self._detectors = finding.detectors
        self._score = 0.0
        self._support = 0

    def add(self, finding: Finding, attacker: bytes) -> None:
        self.kinds.add(finding.kind, margin=2 if self.identifier else 1)
        self.attackers.add(attacker)
        self.sources.add(finding.source)
        self.victims.add(finding.destination)
        self.protocols.add(finding.protocol)
        self.ports.add(finding.port)
        self._detectors += tuple(name for name in finding.detectors if name not in self._detectors)
        self._score += finding.score
        self._support += BUSY_FLOW_FINDINGS if finding.is_busy else 1
        if self._is_typical(finding) or not self._is_typical(self._latest.finding):
            self._latest = _Kept(finding)
            if not self._is_typical(self._first.finding):
                self._first = self._latest
        if not self.is_confirmed:
            self.deadline = finding.time + CONFIRMING_TIME
        elif self.is_background:
            self.deadline = self._began + BACKGROUND_TIME
        else:
            self.deadline = finding.time + QUIET_TIME

    def admits(self, finding: Finding) -> bool:
        """All who talk to a flooded host look guilty. Only those on the flood's port may be."""
        is_bystander = finding.kind in DENIALS and not (finding.is_main_source or finding.is_aimed)
        if not (is_bystander and self.identifier and self.ports.is_settled):
            return True
        return finding.port == self.ports.leader

    def absorb(self, scan: "Attack") -> None:
        """Fold another background scan into this one."""
        self.add(scan._latest.restored(), scan.attackers.leader)

    @property
    def is_confirmed(self) -> bool:
        return self._support >= CONFIRMING_FINDINGS

    @property
    def gist(self) -> Hashable:
        return self.kinds.leader, self.is_background

    def alert(self, setting: Setting, site: Site) -> Alert:
        if setting["phase"] is Phase.END:  # no update can follow, so a plain majority will do
            self.kinds.leader = max(self.kinds.counts, key=self.kinds.counts.__getitem__)
        latest, kind = self._latest.restored(), self.kinds.leader
        source, victim = unpacked(self.sources.leader), unpacked(self.victims.leader)
        flows = latest.snapshot["flow"]
        place = site.place(flows, source, victim)
        if latest.source != self.sources.leader:
            place["src_mac"] = None
        if latest.destination != self.victims.leader:
            place["dest_mac"] = None
        shape = self._shape()
        evidence = Evidence(kind, shape, self._first.restored().snapshot[0], latest.snapshot[0])
        selection = Selection(
            source=source if shape.one_source else None,
            destination=victim if shape.one_victim else None,
            protocol=self.protocols.leader if shape.one_port else None,
            port=self.ports.leader if shape.one_port and latest.protocol in (TCP, UDP) else None,
        )
        if self.attackers.is_settled and not self.sources.is_settled:
            selection = selection._replace(source=IPv6Network((source, 64), strict=False))
        is_inside = place["direction"] in (Direction.INTERNAL, Direction.OUTBOUND)
        severity = Severity.HIGH if is_inside else Severity.MEDIUM
        title, sentences = evidence.title(), evidence.sentences()
        if self.is_background:
            severity = Severity.LOW
            sentences = (*sentences, self._background_note())
        # A filter on ports would miss all fragments but the first.
        whole = selection._replace(port=None) if evidence.has_fragments else selection
        return Alert(
            **setting,
            **place,
            kind=kind,
            title=title,
            severity=severity,
            first_seen=min(evidence.since, self._began) + self.first_epoch,
            last_seen=evidence.until + self.last_epoch,
            dest_port=selection.port,
            detectors=tuple(name for name in Detector if name in self._detectors),
            score=self._score / self.kinds.total,
            evidence=sentences,
            filter=packet_filter(whole, flows[0]),
            traffic=evidence.traffic,
        )

    def _shape(self) -> Shape:
        one_source, one_victim = self.sources.is_settled, self.victims.is_settled
        if not (one_source or one_victim):  # tell of the busiest
            one_source = self.kinds.leader in (Kind.SCAN, Kind.BRUTE_FORCE)
            one_victim = not one_source
        return Shape(one_source, one_victim, self.ports.is_settled and self.protocols.is_settled)

    def _is_typical(self, finding: Finding) -> bool:
        """Whether its host context is that of the incident as a whole."""
        shape = self._shape()
        return (
            (not shape.one_source or finding.source == self.sources.leader)
            and (not shape.one_victim or finding.destination == self.victims.leader)
            and (not shape.one_port or finding.port == self.ports.leader)
        )

    def _background_note(self) -> str:
        if len(self.attackers.counts) == 1:
            return "nothing was open; for a day, other such scans from outside join this incident"
        return "the busiest of several scanners from outside that found nothing open"


class _Kept:
    """A finding apart from its batch, and small: thousands of incidents may hold two each."""

    __slots__ = ("_snapshot", "finding")

    def __init__(self, finding: Finding) -> None:
        self.finding = finding._replace(snapshot=_NO_SNAPSHOT)
        self._snapshot = zlib.compress(finding.snapshot.tobytes(), level=1, wbits=12)

    def restored(self) -> Finding:
        snapshot = np.frombuffer(zlib.decompress(self._snapshot), SNAPSHOT)
        return self.finding._replace(snapshot=snapshot)
