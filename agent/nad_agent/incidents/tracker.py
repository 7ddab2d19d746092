"""Owns an incident's life: its start, its rare updates and its end."""

import hashlib
import heapq
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count

from nad_agent.detect.finding import Finding
from nad_agent.detect.latency import LatencyChange
from nad_agent.incidents.alert import Alert, Phase
from nad_agent.incidents.attack import BACKGROUND_TIME, Attack
from nad_agent.incidents.grouping import BACKGROUND, FOOTPRINT_TIME, Key, denial_of, ties_of
from nad_agent.incidents.incident import Incident, Setting, Site, mac_text
from nad_agent.incidents.slowdown import Slowdown
from nad_agent.kinds import Kind
from nad_agent.meter.records import SECOND, Records, unpacked

MAX_INCIDENTS = 4096
MAX_UNCONFIRMED = 2048
TURN = 30 * SECOND  # that an unconfirmed incident keeps its place for, when others wait
MAX_KEYS = 32  # of one incident
FIRST_UPDATE = 60 * SECOND
LONGEST_UPDATE = 6 * 3600 * SECOND


class Tracker:
    """Takes findings in time order, on the meter's steady clock."""

    def __init__(self, site: Site, on_alert: Callable[[Alert], None]) -> None:
        self.site, self._on_alert = site, on_alert
        self.started = self.evicted = self.silenced = 0
        self.open: dict[Incident, None] = {}  # both in order of their latest finding
        self._unconfirmed: dict[Incident, None] = {}
        self._by_key: dict[Hashable, Incident] = {}
        self._deadlines: list[tuple[int, int, Incident]] = []
        self._serials = count()

    def add_finding(self, finding: Finding) -> None:
        now, policy = finding.time, self.site.policy
        self.advance(now)
        source, victim = unpacked(finding.source), unpacked(finding.destination)
        mac = mac_text(finding.source_mac)
        if any(
            rule.matches(finding.kind, source, victim, finding.port, mac) for rule in policy.allow
        ):
            self.silenced += 1
            return
        if self._is_victims_reply(finding):
            return
        is_inside = policy.is_home(source)
        attacker = finding.source[: 16 if is_inside or source.version == 4 else 8]
        ties = ties_of(finding, attacker, is_inside)
        attack = self._find(ties.keys, now)
        if attack is None and not self._has_room(now):
            return
        attack = attack or Attack(finding)
        assert isinstance(attack, Attack)
        if not attack.admits(finding):
            return
        is_noise = (
            (attack.kinds.leader if attack.identifier else finding.kind) is Kind.SCAN
            and not is_inside
            and policy.is_home(victim)
            and not finding.snapshot["source"]["past"]["answered"][0]
        )
        if attack.is_background and attack.identifier and not is_noise:
            attack = self._leave_background(attack, finding, attacker)
        elif not attack.identifier:
            attack.is_background = is_noise
        attack.add(finding, attacker)
        if attack.is_background and attack.is_confirmed:
            attack = self._join_background(attack, now)
        self._note(attack, ties.kept(finding, attack.kinds.leader), now)

    def add_change(self, change: LatencyChange, flow: Records) -> None:
        self.advance(change.time)
        client, server = unpacked(change.client), unpacked(change.server)
        rules = self.site.policy.allow
        if any(rule.matches(Kind.LATENCY, client, server, change.port, None) for rule in rules):
            self.silenced += 1
            return
        keys = [Key((Kind.LATENCY, change.shared or change.server), BACKGROUND_TIME)]
        slowdown = self._find(keys, change.time) or Slowdown(change)
        assert isinstance(slowdown, Slowdown)
        slowdown.add(change, flow)
        self._note(slowdown, keys, change.time)

    def advance(self, now: int) -> None:
        while self._deadlines and self._deadlines[0][0] <= now:
            deadline, _, incident = heapq.heappop(self._deadlines)
            if not self._is_live(incident) or deadline != incident.scheduled:
                continue
            if incident.deadline > deadline:
                self._schedule(incident)
            else:
                self._end(incident, deadline)

    def finish(self, now: int) -> None:
        self.advance(now)
        for incident in [*self.open, *self._unconfirmed]:
            self._end(incident, now)

    def _is_live(self, incident: Incident) -> bool:
        return incident in self.open or incident in self._unconfirmed

    def _has_room(self, now: int) -> bool:
        """If each newcomer pushed out the oldest, none of a great many would be confirmed."""
        if len(self._unconfirmed) < MAX_UNCONFIRMED:
            return True
        return now - next(iter(self._unconfirmed)).last_finding > TURN

    def _is_victims_reply(self, finding: Finding) -> bool:
        """The meter takes a reply for a new flow when it missed or evicted the request."""
        denial = self._by_key.get(denial_of(finding.source))
        snapshot = finding.snapshot[0]
        return finding.looks_like_reply and (
            (denial is not None and finding.time - denial.last_finding < FOOTPRINT_TIME)
            or snapshot["flows_back"] >= max(16, snapshot["pair"]["past"]["flows"])
        )

    def _join_background(self, scan: Attack, now: int) -> Attack:
        key = Key(BACKGROUND, BACKGROUND_TIME)
        background = self._find([key], now) or scan
        assert isinstance(background, Attack)
        if background is not scan:
            self._end(scan, now)
            background.absorb(scan)
        self._register(background, key, now)
        return background

    def _leave_background(self, background: Attack, finding: Finding, attacker: bytes) -> Attack:
        """The scanner has found something, or turned to another attack."""
        is_alone = list(background.attackers.counts) == [attacker]
        self._release(background, [BACKGROUND] if is_alone else set(background.keys) - {BACKGROUND})
        if not is_alone:
            return Attack(finding)
        background.is_background = False
        return background

    def _find(self, keys: Sequence[Key], now: int) -> Incident | None:
        """Of the incidents that share a key, the first that has started, else the first."""
        found = [
            incident
            for key in keys
            if (incident := self._by_key.get(key.name)) and incident.keys[key.name] >= now
        ]
        return max(found, key=lambda incident: bool(incident.identifier), default=None)

    def _register(self, incident: Incident, key: Key, now: int) -> None:
        if holder := self._by_key.get(key.name):
            del holder.keys[key.name]
        self._by_key[key.name] = incident
        incident.keys[key.name] = now + key.lifetime
        if len(incident.keys) > MAX_KEYS:
            self._release(incident, [min(incident.keys, key=incident.keys.__getitem__)])

    def _release(self, incident: Incident, names: Iterable[Hashable]) -> None:
        for name in names:
            del incident.keys[name], self._by_key[name]

    def _note(self, incident: Incident, keys: Sequence[Key], now: int) -> None:
        """The incident has had a finding."""
        for key in keys:
            self._register(incident, key, now)
        self._unconfirmed.pop(incident, None)
        self.open.pop(incident, None)
        table = self.open if incident.is_confirmed else self._unconfirmed
        if len(table) >= (MAX_INCIDENTS if incident.is_confirmed else MAX_UNCONFIRMED):
            self.evicted += table is self.open
            self._end(next(iter(table)), now)
        table[incident] = None
        incident.last_finding, incident.last_epoch = now, self.site.epoch
        if incident.deadline < incident.scheduled:
            self._schedule(incident)
        if not incident.is_confirmed:
            return
        if not incident.identifier:
            self._start(incident, now)
        elif incident.is_due_for_update(now):
            incident.update_interval = min(4 * incident.update_interval, LONGEST_UPDATE)
            self._tell(incident, Phase.UPDATE, now)

    def _schedule(self, incident: Incident) -> None:
        incident.scheduled = incident.deadline
        # Entries of evicted incidents would keep them in memory until their deadlines.
        if len(self._deadlines) > 1.2 * (len(self.open) + len(self._unconfirmed)) + 256:
            self._deadlines = sorted(
                entry
                for entry in self._deadlines
                if self._is_live(entry[2]) and entry[0] == entry[2].scheduled
            )
        heapq.heappush(self._deadlines, (incident.deadline, next(self._serials), incident))

    def _start(self, incident: Incident, now: int) -> None:
        # The same packets give the same name, and no later run can give it again.
        seed = repr((list(incident.keys), now + self.site.epoch, self.started)).encode()
        incident.identifier = hashlib.blake2s(seed, digest_size=6).hexdigest()
        incident.update_interval, incident.first_epoch = FIRST_UPDATE, self.site.epoch
        self.started += 1
        self._tell(incident, Phase.START, now)

    def _end(self, incident: Incident, now: int) -> None:
        self._release(incident, list(incident.keys))
        self._unconfirmed.pop(incident, None)
        self.open.pop(incident, None)
        if incident.identifier:
            self._tell(incident, Phase.END, now)

    def _tell(self, incident: Incident, phase: Phase, now: int) -> None:
        incident.told, incident.told_at = incident.gist, now
        setting = Setting(incident_id=incident.identifier, phase=phase, time=now + self.site.epoch)
        self._on_alert(incident.alert(setting, self.site))
