"""The captures that training sees, each with the attacks in it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent import kinds
from nad_agent.detectors.attacks.sizes import KINDS_WITH_FLOORS
from nad_agent.detectors.attacks.verdicts import parties
from nad_agent.flows.records import Records
from nad_agent.kinds import Kind
from nad_agent.tables.addresses import as_bytes
from nad_training.corpus.catalogue import Entry, flow_times, matches_rule
from nad_training.corpus.recording import UNDERNEATH, Recording
from nad_training.lab import SCENARIOS, Attack, generate, home_week
from nad_training.lab.dice import Dice

LAB = "lab"

_LONG_RUN_PACKETS = 100_000  # enough for host context to fill, and for an attack to settle in
_LONG_RUN_EVERY = 16
_MORE_SEEDS = 1_000_000
_VARIED = (  # of many forms, each close to something of the other label
    *("service_guessing", "persistent_guessing", "mail_jobs", "database_jobs", "service_checks"),
    *("long_sessions", "mail_delivery", "mail_burst", "telemetry", "dns_burst"),
    *("paced_flood", "query_flood", "text_guessing", "binary_guessing"),
    *("api_calls", "parallel_fetches", "paced_upload"),
)
_BUSY = (  # so fast that even a long run of them is over in seconds
    *("busy_office", "web_server", "nat_gateway", "recursive_resolver", "dns_server"),
    *("udp_blast", "udp_tunnel"),
)
_RULE_KINDS = (kinds.SPOOFING, kinds.ROGUE_SERVER, kinds.STARVATION, "spam")  # not for models
_IPV4 = bytes(10) + b"\xff\xff"

_read = cache(Recording.read)


Matcher = Callable[[Records], NDArray[np.bool_]]  # which flows belong to an attack


class Label(NamedTuple):
    kind: Kind
    matches: Matcher
    least_packets: int = 0  # as in `Attack`


class Case(NamedTuple):
    name: str
    source: str  # `LAB`, or who made the real capture
    recording: Recording
    attacks: Sequence[Label] = ()
    background: str = ""  # who made the real capture that an attack is laid over
    protocols: tuple[str, str] = ("", "")  # of its generated logins, and of those beneath them


Maker = Callable[[], Case]


def kinds_to_learn(entries: Sequence[Entry]) -> tuple[Kind, ...]:
    """The shipped kinds, then any other family that has a core capture."""
    core = {entry.truth.family for entry in entries if entry.truth.tier == "core"}
    own = sorted(core - {*KINDS_WITH_FLOORS, *_RULE_KINDS})
    return (*KINDS_WITH_FLOORS, *map(kinds.kind_named, own))


def real_cases(entries: Sequence[Entry], seed: int) -> Iterator[Maker]:
    """Each capture as it is, and as a poorer tap would have seen it."""
    backgrounds, learned = _backgrounds(entries), kinds_to_learn(entries)
    for entry, attacks in _by_capture(entries):
        if not attacks:
            taps = ("whole", "lossy", "outward", "inward", "late", "slice")
            yield from (partial(_benign, entry, tap, seed) for tap in taps)
        elif any(row.truth.family in learned for row in attacks):
            yield from (
                partial(_attack, attacks, tap, (), seed)
                for tap in ("whole", "lossy", "slice", "faster", "slower")
            )
            yield partial(_attack, attacks, "whole", backgrounds, seed)


def lab_cases(count: int, seed: int, entries: Sequence[Entry] = ()) -> Iterator[Maker]:
    """`count` of each scenario, twice as many of an attack, and four times of the most varied.

    Some attacks are laid over the benign captures among `entries`.
    """
    backgrounds = _backgrounds(entries)
    for number in range(seed * count, (seed + 1) * count):
        yield from (partial(_lab, name, number, None, backgrounds) for name in SCENARIOS)
        yield from (
            partial(_lab, name, number + turn * _MORE_SEEDS, None, backgrounds)
            for name, recipe in SCENARIOS.items()
            for turn in range(1, 4 if name in _VARIED else 2 if recipe.kind else 1)
        )
        if number % count % _LONG_RUN_EVERY == _LONG_RUN_EVERY - 1:
            yield from (partial(_lab, name, number, _LONG_RUN_PACKETS, ()) for name in SCENARIOS)
            yield from (partial(_lab, name, number, 4 * _LONG_RUN_PACKETS, ()) for name in _BUSY)
            yield partial(_home, number)


def tapped(recording: Recording, tap: str, dice: Dice) -> Recording:
    count = len(recording.index)
    match tap:
        case "lossy":
            return recording.where(~dice.mask(count, 0.2))
        case "outward" | "inward":
            return recording.one_direction(inward=tap == "inward")
        case "late":
            return recording.where(slice(dice.randint(count // 10, count // 2), None))
        case "slice":  # so that a flow's age, or how full the context is, gives nothing away
            start = dice.randrange(count // 2 + 1)
            return recording.where(slice(start, start + dice.count(100, 3000)))
        case "faster" | "slower":
            return recording.stretched(dice.uniform(2, 5) ** (1 if tap == "slower" else -1))
    return recording


def _by_capture(entries: Sequence[Entry]) -> list[tuple[Entry, list[Entry]]]:
    """Each capture's first row, and those of its rows that are attacks."""
    rows: dict[Path, list[Entry]] = {}
    for entry in entries:
        rows.setdefault(entry.path, []).append(entry)
    return [(own[0], [row for row in own if row.truth.family]) for own in rows.values()]


def _backgrounds(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Benign captures by source, so that a source of many files is drawn no more often."""
    benign = [entry for entry, attacks in _by_capture(entries) if not attacks]
    sources = sorted({entry.source for entry in benign})
    return [[entry for entry in benign if entry.source == source] for source in sources]


def _benign(entry: Entry, tap: str, seed: int) -> Case:
    name = f"{entry.path.name} {tap}"
    return Case(name, entry.source, tapped(_read(entry.path), tap, Dice(f"{name} {seed}")))


def _home(seed: int) -> Case:
    return Case(f"home {seed}", LAB, Recording.of(home_week(seed, days=0.5).packets))


def _attack(rows: Sequence[Entry], tap: str, backgrounds: Sequence[list[Entry]], seed: int) -> Case:
    """`rows` are all of one capture."""
    name = f"{rows[0].path.name} {'mixed' if backgrounds else tap}"
    dice, whole = Dice(f"{name} {seed}"), _read(rows[0].path)
    recording, under = tapped(whole, tap, dice), ""
    origin, pace = whole.index["time"][0], 1.0
    if tap in ("faster", "slower"):
        pace = np.ptp(whole.index["time"]) / max(1, np.ptp(recording.index["time"]))
    if backgrounds:
        recording, under = _over_real(recording, _victims(rows[0]), backgrounds, dice)

    def matches(entry: Entry, flows: Records) -> NDArray[np.bool_]:
        first, last = (origin + (time - origin) * pace for time in flow_times(flows))
        is_attack = entry.truth.overlaps(first, last) & matches_rule(entry.rule, flows)
        is_attack &= ~_among(parties(flows)[0], _victims(entry))
        return np.asarray(is_attack & (flows["ends"]["interface"] != UNDERNEATH))

    # Where rows overlap, the first counts, so it is applied last.
    attacks = [
        Label(kinds.kind_named(row.truth.family), partial(matches, row)) for row in rows[::-1]
    ]
    return Case(name, rows[0].source, recording, attacks, under)


def _victims(entry: Entry) -> list[bytes]:
    return sorted(as_bytes(ip_address(victim)) for victim in entry.truth.victims)


def _lab(name: str, seed: int, budget: int | None, backgrounds: Sequence[list[Entry]]) -> Case:
    """Alone, over a real capture, or over another scenario: real hosts do many things at once."""
    scenario, dice = generate(name, seed, budget=budget), Dice(f"{name} {seed} company")
    recording, under, other_protocol = Recording.of(scenario.packets), "", ""
    attacks = dict(enumerate(scenario.attacks))  # by interface number
    hosts = _lone_parties(scenario.attacks) or [_IPV4 + recording.busiest_host().to_bytes(4)]
    company = "" if budget else dice.pick("", "", "lab", "real" if attacks else "")
    if company == "real" and backgrounds:
        recording, under = _over_real(recording, hosts, backgrounds, dice)
    elif company == "lab":
        # Two attacks of one kind on one host would be one attack.
        beside: set[Kind | None] = {None, *(KINDS_WITH_FLOORS if attacks else ())}
        beside -= {SCENARIOS[name].kind} - {None}
        if attacks and kinds.FLOOD in beside and dice.chance(0.5):
            beside = {kinds.FLOOD}  # of all company, a flood changes host context most
        other = generate(dice.choice([n for n in SCENARIOS if SCENARIOS[n].kind in beside]), seed)
        beneath, other_protocol = Recording.of(other.packets), other.protocol
        theirs = _lone_parties(other.attacks) or [_IPV4 + beneath.busiest_host().to_bytes(4)]
        # A victim is shared with a victim, and a source with a source, where both have one.
        shared = dice.pick(slice(1), *[slice(-1, None)] * 2, slice(2 * (len(hosts) == len(theirs))))
        pairs = zip(theirs[shared], hosts[shared], strict=True)
        moves = {old: new for old, new in pairs if old[:12] == new[:12] == _IPV4}
        for old, new in moves.items():
            beneath = beneath.readdressed(int.from_bytes(old[12:]), int.from_bytes(new[12:]))
        if other.attacks:
            attacks[UNDERNEATH] = _moved(other.attacks[0], moves)
        timing = dice.pick((dice.random(), 0), (dice.random(), 0), (0.999, dice.log(1, 200)))
        recording = recording.over(beneath, *timing)

    labels = [
        Label(one.kind, partial(_is_part_of, one, number), one.least_packets)
        for number, one in attacks.items()
    ]
    title = f"{name} {seed}{f' of {budget}' * bool(budget)}"
    return Case(title, LAB, recording, labels, under, (scenario.protocol, other_protocol))


def _is_part_of(attack: Attack, interface: int, flows: Records) -> NDArray[np.bool_]:
    source, destination = parties(flows)
    is_between = _among(source, attack.sources) & _among(destination, attack.targets)
    return np.asarray(is_between & (flows["ends"]["interface"] == interface))


def _lone_parties(attacks: Sequence[Attack]) -> list[bytes]:
    """The source if there is only one, then the target if there is only one."""
    sides = (side for attack in attacks for side in (attack.sources, attack.targets))
    return [host for side in sides if len(side) == 1 for host in side]


def _moved(attack: Attack, moves: dict[bytes, bytes]) -> Attack:
    sources, targets = (
        frozenset(moves.get(host, host) for host in side)
        for side in (attack.sources, attack.targets)
    )
    return replace(attack, sources=sources, targets=targets)


def _over_real(
    recording: Recording, hosts: Sequence[bytes], backgrounds: Sequence[list[Entry]], dice: Dice
) -> tuple[Recording, str]:
    """The background's busiest host becomes one of `hosts`, so that their contexts mix."""
    entry = dice.choice(dice.choice(backgrounds))
    background = _read(entry.path)
    if hosts and (host := dice.choice(hosts)).startswith(_IPV4):
        background = background.readdressed(background.busiest_host(), int.from_bytes(host[12:]))
    return recording.over(background, dice.random()), entry.source


def _among(addresses: Records, hosts: Collection[bytes]) -> NDArray[np.bool_]:
    return np.array([address in hosts for address in addresses.tolist()], bool)
