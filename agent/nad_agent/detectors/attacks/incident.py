"""An incident made of EBF's and AE2's findings: who attacks whom, and in what way."""

import zlib
from collections.abc import Hashable
from ipaddress import IPv6Network

import numpy as np

from nad_agent import SECOND, kinds
from nad_agent.detectors.attacks import AE2, EBF
from nad_agent.detectors.attacks.evidence import Evidence, Shape
from nad_agent.detectors.attacks.verdicts import Flagged
from nad_agent.incidents.alert import Phase, Severity
from nad_agent.incidents.filters import Framing, Selection, packet_filter
from nad_agent.incidents.incident import QUIET_TIME, Description, Incident
from nad_agent.incidents.majority import Majority
from nad_agent.kinds import Kind, Party
from nad_agent.meter.identity import identities
from nad_agent.meter.outbox import SNAPSHOT
from nad_agent.meter.records import TCP, UDP, from_first_sender, unpacked

CONFIRMING_FINDINGS = 6
BUSY_FLOW_FINDINGS = 2  # what a finding in a busy flow counts for
CONFIRMING_TIME = 60 * SECOND  # the longest wait for the next of them
BACKGROUND_TIME = 86_400 * SECOND

_NO_SNAPSHOT = np.empty(0, SNAPSHOT)


def is_denial(kind: Kind) -> bool:
    return kind.groups_by is Party.DESTINATION


class Attack(Incident):
    def __init__(self, finding: Flagged) -> None:
        super().__init__()
        self.kinds: Majority[Kind] = Majority()
        self.attackers: Majority[bytes] = Majority()  # an outside IPv6 source is its /64
        self.sources: Majority[bytes] = Majority()
        self.victims: Majority[bytes] = Majority()
        self.protocols: Majority[int] = Majority()
        self.ports: Majority[int] = Majority()
        self._began = finding.time
        self._first = self._latest = _Kept(finding)
        self._detectors = finding.details.detectors
        self._score = 0.0
        self._support = 0

    def add(self, finding: Flagged, attacker: bytes) -> None:
        self.kinds.add(finding.kind, margin=2 if self.identifier else 1)
        self.attackers.add(attacker)
        self.sources.add(finding.source)
        self.victims.add(finding.destination)
        self.protocols.add(finding.details.protocol)
        self.ports.add(finding.port)
        self._detectors += tuple(
            name for name in finding.details.detectors if name not in self._detectors
        )
        self._score += finding.details.score
        self._support += BUSY_FLOW_FINDINGS if finding.details.is_busy else 1
        if self._is_typical(finding) or not self._is_typical(self._latest.finding):
            self._latest = _Kept(finding)
            if not self._is_typical(self._first.finding):
                self._first = self._latest
        if not self.is_confirmed:
            self.deadline = finding.time + CONFIRMING_TIME
        elif self.is_quiet:
            self.deadline = self._began + BACKGROUND_TIME
        else:
            self.deadline = finding.time + QUIET_TIME

    def admits(self, finding: Flagged) -> bool:
        """All who talk to a flooded host look guilty. Only those on the flood's port may be."""
        is_bystander = is_denial(finding.kind) and not (
            finding.details.is_main_source or finding.details.is_aimed
        )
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
    def headline(self) -> Hashable:
        return self.kinds.leader, self.is_quiet

    def describe(self, phase: Phase) -> Description:
        if phase is Phase.END:  # no update can follow, so a plain majority will do
            self.kinds.leader = max(self.kinds.counts, key=self.kinds.counts.__getitem__)
        latest, kind = self._latest.restored(), self.kinds.leader
        source, victim = unpacked(self.sources.leader), unpacked(self.victims.leader)
        flows = latest.details.snapshot["flow"]
        one, other = flows["source"]["mac"], flows["destination"]["mac"]
        victim_mac = int(from_first_sender(flows, other, one)[0])
        shape = self._shape()
        evidence = Evidence(
            kind, shape, self._first.restored().details.snapshot[0], latest.details.snapshot[0]
        )
        selection = Selection(
            source=source if shape.one_source else None,
            destination=victim if shape.one_victim else None,
            protocol=self.protocols.leader if shape.one_port else None,
            port=self.ports.leader
            if shape.one_port and latest.details.protocol in (TCP, UDP)
            else None,
        )
        if self.attackers.is_settled and not self.sources.is_settled:
            selection = selection._replace(source=IPv6Network((source, 64), strict=False))
        title, sentences = evidence.title(), evidence.sentences()
        if self.is_quiet:
            sentences = (*sentences, self._background_note())
        # A filter on ports would miss all fragments but the first.
        whole = selection._replace(port=None) if evidence.has_fragments else selection
        framing = Framing.of_flow(flows[0])
        return Description(
            kind=kind,
            title=title,
            severity=Severity.LOW if self.is_quiet else None,
            first_seen=min(evidence.since, self._began),
            last_seen=evidence.until,
            source=self.sources.leader,
            destination=self.victims.leader,
            protocol=latest.details.protocol,
            port=selection.port,
            framing=framing,
            community_id=identities(flows)[0][-1],
            source_mac=latest.source_mac if latest.source == self.sources.leader else 0,
            destination_mac=victim_mac if latest.destination == self.victims.leader else 0,
            detectors=tuple(name for name in (EBF, AE2) if name in self._detectors),
            score=self._score / self.kinds.total,
            evidence=sentences,
            filter=packet_filter(whole, framing),
            traffic=evidence.traffic,
        )

    def _shape(self) -> Shape:
        one_source, one_victim = self.sources.is_settled, self.victims.is_settled
        if not (one_source or one_victim):  # tell of the busiest
            one_source = self.kinds.leader in (kinds.SCAN, kinds.BRUTE_FORCE)
            one_victim = not one_source
        return Shape(one_source, one_victim, self.ports.is_settled and self.protocols.is_settled)

    def _is_typical(self, finding: Flagged) -> bool:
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

    def __init__(self, finding: Flagged) -> None:
        self.finding = finding._replace(details=finding.details._replace(snapshot=_NO_SNAPSHOT))
        self._snapshot = zlib.compress(finding.details.snapshot.tobytes(), level=1, wbits=12)

    def restored(self) -> Flagged:
        snapshot = np.frombuffer(zlib.decompress(self._snapshot), SNAPSHOT)
        return self.finding._replace(details=self.finding.details._replace(snapshot=snapshot))
