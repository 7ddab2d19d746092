"""Sweeps by ARP or neighbour solicitation: asking for many addresses at which nobody is."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise

from nad_agent import DAY, HOUR, MINUTE, SECOND
from nad_agent.detectors.lan.stations import NEVER, Station, Stations
from nad_agent.detectors.lan.wording import on_link, some_named
from nad_agent.incidents.alert import MAX_LISTED, Severity, Traffic
from nad_agent.incidents.finding import Finding
from nad_agent.incidents.incident import QUIET_TIME, Description
from nad_agent.incidents.lead import Lead
from nad_agent.incidents.site import Site
from nad_agent.incidents.statements import Statement, state_incident
from nad_agent.incidents.wording import counted, duration
from nad_agent.kinds import SCAN
from nad_agent.streams.link_messages import UNSPECIFIED, LinkMessage
from nad_agent.tables.addresses import is_ipv4, mac_text, unpacked
from nad_agent.tables.bounded import BoundedDict

LEAST_ABSENT = 32  # addresses asked for within the window
WINDOW = HOUR
# In a small subnet fewer are enough, if they are all the unknown ones around the asker's own.
LEAST_ABSENT_NEARBY, SMALL_SUBNETS = 8, (16, 32, 64)
ANSWER_TIME = SECOND  # that those addresses get to show that somebody is there
HABIT_SLACK = 3  # times the longest recent pause, within which a sweep is still regular
MAX_TARGETS = 1024  # kept for one sweep
MAX_SWEEPS = 64  # going on at once, each with its targets
MAX_SWEEPERS = 256  # whose earlier sweeps are remembered
REMEMBERED_SWEEPS, MEMORY = 4, 60 * DAY
LEAD_SCORE = 0.1


@dataclass(slots=True)
class Sweep:
    source: bytes
    first: int
    is_habit: bool
    targets: dict[bytes, None]
    questions: int
    answered: dict[bytes, None] = field(default_factory=dict)
    has_more_targets: bool = False


@dataclass(slots=True)
class Asker:
    last: int = NEVER  # when it asked for an unknown address
    unknown: dict[bytes, int] = field(default_factory=dict)  # and when each was first asked for
    sweep: Sweep | None = None
    is_due: bool = False


class Sweeps:
    def __init__(self, stations: Stations, site: Site) -> None:
        self._stations, self._site = stations, site
        self._sweeping: list[Asker] = []
        self.deadlines: deque[tuple[LinkMessage, Station, Asker]] = deque()
        self._habits: dict[int, tuple[LinkMessage, Sweep, int]] = {}  # the latest, with its epoch
        self.history: BoundedDict[int, list[int]]  # when each MAC address swept, since the epoch
        self.history = BoundedDict(MAX_SWEEPERS, lambda mac, _: self._habits.pop(mac, None))

    def note_answer(self, message: LinkMessage) -> None:
        if self._sweeping:
            asker = self._stations.of(message.receiver).askers.get(is_ipv4(message.address))
            if asker and asker.sweep and len(asker.sweep.answered) < MAX_TARGETS:
                asker.sweep.answered[message.address] = None

    def judge(self, message: LinkMessage, station: Station) -> Finding[Statement] | None:
        now, target = message.time, message.peer
        # A router asks on behalf of whoever probes through it, and a DHCP server before it offers.
        if self._site.devices.bindings.at(target, now) or station.serves or station.routes:
            return None
        asker = station.askers.get(is_ipv4(target))
        if asker is None or now - asker.last > WINDOW:
            asker = station.askers[is_ipv4(target)] = Asker()
        if asker.sweep and now - asker.last > QUIET_TIME:
            asker.sweep = None
        if sweep := asker.sweep:
            if target in sweep.targets and now - asker.last > MINUTE:
                return None  # asking on for one absent host does not keep a sweep going
            sweep.questions += message.total
            sweep.has_more_targets |= message.total > 1 or len(sweep.targets) >= MAX_TARGETS
            if len(sweep.targets) < MAX_TARGETS:
                sweep.targets[target] = None
        else:
            asker.unknown.setdefault(target, now)
            if len(asker.unknown) >= LEAST_ABSENT:
                self._begin_sweep(message, station, asker)
            elif not asker.is_due and self._covers_subnet(message, asker):
                asker.is_due = True
                self.deadlines.append((message.but(time=now + ANSWER_TIME), station, asker))
        asker.last = now
        return self._verdict(message, asker.sweep) if asker.sweep else None

    def due_before(self, time: int) -> Iterator[Finding[Statement]]:
        while self.deadlines and self.deadlines[0][0].time < time:
            message, station, asker = self.deadlines.popleft()
            asker.is_due = False
            sweep = None if asker.sweep else self._begin_sweep(message, station, asker, is_due=True)
            if sweep and (found := self._verdict(message, sweep)):
                yield found

    def finish(self, now: int) -> Iterator[Finding[Statement]]:
        self.deadlines = deque((due[0].but(time=now), *due[1:]) for due in self.deadlines)
        return self.due_before(now + 1)

    def _covers_subnet(self, message: LinkMessage, asker: Asker) -> bool:
        if len(asker.unknown) < LEAST_ABSENT_NEARBY or not is_ipv4(message.address):
            return False
        own, bindings = int.from_bytes(message.address), self._site.devices.bindings
        for size in SMALL_SUBNETS:
            absent, first = 0, own - own % size
            for host in range(first + 1, first + size - 1):
                if host.to_bytes(16) in asker.unknown:
                    absent += 1
                elif host != own and not bindings.at(host.to_bytes(16), message.time):
                    return False
            if absent >= LEAST_ABSENT_NEARBY:
                return True
        return False

    def _verdict(self, message: LinkMessage, sweep: Sweep) -> Finding[Statement] | None:
        if sweep.is_habit:
            self._habits[message.sender] = message, sweep, self._site.epoch
            return None
        key = (SCAN, message.sender) if sweep.source in UNSPECIFIED else None
        return state_incident(message.time, self._describe(message, sweep), key=key)

    def _begin_sweep(
        self, message: LinkMessage, station: Station, asker: Asker, *, is_due: bool = False
    ) -> Sweep | None:
        now, bindings = message.time, self._site.devices.bindings
        recent = {target: time for target, time in asker.unknown.items() if now - time <= WINDOW}
        answered = dict.fromkeys(target for target in recent if bindings.at(target, now))
        asker.unknown = {target: time for target, time in recent.items() if target not in answered}
        if len(asker.unknown) < LEAST_ABSENT and not (
            is_due and self._covers_subnet(message, asker)
        ):
            return None
        self._sweeping = [each for each in self._sweeping if each.sweep and each is not asker]
        if len(self._sweeping) >= MAX_SWEEPS:
            self._sweeping.pop(0).sweep = None
        self._sweeping.append(asker)
        station.swept_at, own = now, station.own(message.address)
        asker.sweep = Sweep(
            source=message.address if own in UNSPECIFIED else own,
            first=min(asker.unknown.values()),
            is_habit=self._is_habit(message.sender, now + self._site.epoch),
            targets=dict.fromkeys(asker.unknown),
            questions=len(asker.unknown),
            answered=answered,
        )
        asker.unknown = {}
        return asker.sweep

    def _is_habit(self, mac: int, now: int) -> bool:
        """From the third sweep on, unless it comes after a far longer pause than any before."""
        earlier = [time for time in self.history.pop(mac, []) if now - time < MEMORY]
        self.history[mac] = [*earlier[1 - REMEMBERED_SWEEPS :], now]
        pauses = [later - time for time, later in pairwise(earlier)]
        return bool(pauses) and now - earlier[-1] <= HABIT_SLACK * max(pauses)

    def _describe(self, message: LinkMessage, sweep: Sweep) -> Description:
        now, source = message.time, sweep.source
        least = "at least " if sweep.has_more_targets else ""
        evidence = [
            f"{mac_text(message.sender)} asked the link for {least}{len(sweep.targets):,} unknown "
            f"addresses in {duration(now - sweep.first)}, {counted(sweep.questions, 'time')} in all"
        ]
        if sweep.answered:
            evidence.append(f"answered by {some_named(self._site.devices, sweep.answered, now)}")
        targets = (*islice(sweep.answered, MAX_LISTED), *islice(sweep.targets, MAX_LISTED))
        return on_link(message, _expression(message))(
            kind=SCAN,
            title="ARP sweep" if is_ipv4(source) else "neighbour sweep",
            severity=Severity.LOW,
            first_seen=sweep.first,
            source=source,
            destination=targets[0],
            source_mac=message.sender,
            targets=tuple(dict.fromkeys(targets)),
            evidence=tuple(evidence),
            traffic=Traffic(
                packets_to_victim=sweep.questions, packets_from_victim=len(sweep.answered)
            ),
        )

    def leads(self) -> Iterator[Lead]:
        for message, sweep, epoch in self._habits.values():
            facts = self._describe(message, replace(sweep, answered={}))
            yield facts.as_lead(epoch, LEAD_SCORE, "this device sweeps regularly")


def _expression(message: LinkMessage) -> str:
    """ARP is matched by the sender's hardware address: the IP address in it may be made up."""
    if not is_ipv4(message.address):
        return f"icmp6 and (ip6[40] = 135 or ip6[40] = 136) and host {unpacked(message.address)}"
    high, low = divmod(message.mac, 1 << 16)
    asked, answered = (
        f"(arp[{at}:4] = {high:#x} and arp[{at + 4}:2] = {low:#x})" for at in (8, 18)
    )
    return f"arp and ({asked} or {answered})"
