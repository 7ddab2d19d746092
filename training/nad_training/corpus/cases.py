"""The captures that training sees, each as labelled snapshots."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from ipaddress import ip_address
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent.detect.finding import is_large_enough, parties
from nad_agent.detect.manifest import BENIGN
from nad_agent.kinds import Kind
from nad_agent.meter.records import Records, as_number
from nad_training.corpus.catalogue import Entry, matches_rule
from nad_training.corpus.recording import BACKGROUND_INTERFACE, Recording, snapshots_of
from nad_training.lab import SCENARIOS, generate, home_week
from nad_training.lab.dice import Dice

KINDS = (Kind.SCAN, Kind.FLOOD, Kind.REFLECTION, Kind.SLOW_DOS, Kind.BRUTE_FORCE)
CLASSES = (BENIGN, *KINDS)
UNCLEAR = -1  # the label of an attack that is still too small to tell
LAB = "lab"

# Busy sites, run for long enough to fill host context.
_LONG_RUNS = ("busy_office", "web_server", "nat_gateway", "recursive_resolver", "dns_server")
_LONG_RUN_PACKETS = 400_000
_IPV4 = bytes(10) + b"\xff\xff"

_read = cache(Recording.read)


class Case(NamedTuple):
    name: str
    source: str  # `LAB`, or who made the real capture
    background: str  # who made the real capture that an attack is laid over, if any
    snapshots: Records
    labels: NDArray[np.int8]  # places in `CLASSES`


Maker = Callable[[], Case]


def real_cases(entries: Sequence[Entry], seed: int) -> Iterator[Maker]:
    """Each capture as it is, and as a poorer tap would have seen it."""
    backgrounds = _backgrounds(entries)
    for entry in entries:
        if not entry.truth.family:
            taps = ("whole", "lossy", "outward", "inward", "late", "slice")
            yield from (partial(_benign, entry, tap, seed) for tap in taps)
        elif entry.truth.family in KINDS:
            yield from (
                partial(_attack, entry, tap, (), seed) for tap in ("whole", "lossy", "slice")
            )
            yield partial(_attack, entry, "whole", backgrounds, seed)


def lab_cases(count: int, seed: int, entries: Sequence[Entry] = ()) -> Iterator[Maker]:
    """`count` of each scenario. Some attacks are laid over the benign captures among `entries`."""
    backgrounds = _backgrounds(entries)
    for number in range(seed * count, (seed + 1) * count):
        yield from (partial(_lab, name, number, None, backgrounds) for name in SCENARIOS)
        if number % 10 == 0:
            yield from (partial(_lab, name, number, _LONG_RUN_PACKETS, ()) for name in _LONG_RUNS)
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
    return recording


def _backgrounds(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Benign captures by source, so that a source of many files is drawn no more often."""
    benign = [entry for entry in entries if not entry.truth.family]
    sources = sorted({entry.source for entry in benign})
    return [[entry for entry in benign if entry.source == source] for source in sources]


def _benign(entry: Entry, tap: str, seed: int) -> Case:
    name = f"{entry.path.name} {tap}"
    return _honest(name, entry.source, tapped(_read(entry.path), tap, Dice(f"{name} {seed}")))


def _home(seed: int) -> Case:
    return _honest(f"home {seed}", LAB, Recording.of(home_week(seed, days=0.5).packets))


def _honest(name: str, source: str, recording: Recording) -> Case:
    snapshots = snapshots_of([recording.frames])
    return Case(name, source, "", snapshots, np.zeros(len(snapshots), np.int8))


def _attack(entry: Entry, tap: str, backgrounds: Sequence[list[Entry]], seed: int) -> Case:
    name = f"{entry.path.name} {'mixed' if backgrounds else tap}"
    dice = Dice(f"{name} {seed}")
    recording = tapped(_read(entry.path), tap, dice)
    victims = {as_number(ip_address(victim)).to_bytes(16) for victim in entry.truth.victims}
    case = _over(name, entry.source, recording, backgrounds, dice, sorted(victims))
    flows = case.snapshots["flow"]
    is_attack = matches_rule(entry.rule, flows) & ~_among(parties(flows)[0], victims)
    is_attack &= flows["ends"]["interface"] != BACKGROUND_INTERFACE
    return _labelled(case, is_attack, Kind(entry.truth.family))


def _lab(name: str, seed: int, budget: int | None, backgrounds: Sequence[list[Entry]]) -> Case:
    scenario = generate(name, seed, budget=budget)
    recording, name = Recording.of(scenario.packets), f"{name} {seed}{' long' * bool(budget)}"
    if not scenario.attacks:
        return _honest(name, LAB, recording)
    [attack], dice = scenario.attacks, Dice(f"{name} background")
    hosts = [host for side in (attack.sources, attack.targets) if len(side) == 1 for host in side]
    case = _over(name, LAB, recording, backgrounds if dice.chance(0.4) else (), dice, hosts)
    source, destination = parties(case.snapshots["flow"])
    is_attack = _among(source, attack.sources) & _among(destination, attack.targets)
    return _labelled(case, is_attack, attack.kind)


def _over(  # noqa: PLR0913, PLR0917
    name: str,
    source: str,
    recording: Recording,
    backgrounds: Sequence[list[Entry]],
    dice: Dice,
    hosts: Sequence[bytes],
) -> Case:
    """The background's busiest host becomes one of `hosts`, so that their contexts mix."""
    under = ""
    if backgrounds:
        entry = dice.choice(dice.choice(backgrounds))
        background, under = _read(entry.path), entry.source
        if hosts and (host := dice.choice(hosts)).startswith(_IPV4):
            background = background.readdressed(
                background.busiest_host(), int.from_bytes(host[12:])
            )
        recording = recording.over(background, dice.random())
    snapshots = snapshots_of([recording.frames])
    return Case(name, source, under, snapshots, np.zeros(len(snapshots), np.int8))


def _among(addresses: Records, hosts: set[bytes] | frozenset[bytes]) -> NDArray[np.bool_]:
    return np.array([address in hosts for address in addresses.tolist()], bool)


def _labelled(case: Case, is_attack: NDArray[np.bool_], kind: Kind) -> Case:
    is_clear = is_large_enough(case.snapshots, kind)
    labels = np.where(is_clear, CLASSES.index(kind), UNCLEAR) * is_attack
    return case._replace(labels=labels.astype(np.int8))
