"""Which findings are one attack."""

from collections.abc import Hashable

from nad_agent import SECOND
from nad_agent.detectors.attacks.incident import BACKGROUND_TIME, Attack, is_denial
from nad_agent.detectors.attacks.verdicts import Flagged
from nad_agent.incidents.incident import Key
from nad_agent.incidents.tracker import Placement, Tracker
from nad_agent.kinds import BRUTE_FORCE, SCAN, Kind
from nad_agent.meter.records import unpacked

FOOTPRINT_TIME = 20 * SECOND
BACKGROUND = Key(("background",), BACKGROUND_TIME)


def group_attack(finding: Flagged, tracker: Tracker) -> Placement | None:
    now, site = finding.time, tracker.site
    if _is_victims_reply(finding, tracker):
        return None
    is_inside = site.is_home(finding.source)
    attacker = finding.source[: 16 if is_inside or unpacked(finding.source).version == 4 else 8]
    footprint, by_kind = _keys(finding, attacker, is_inside)
    attack = tracker.find([footprint, *by_kind], now)
    if attack is None and not tracker.has_room(now):
        return None
    attack = attack or Attack(finding)
    assert isinstance(attack, Attack)
    if not attack.admits(finding):
        return None
    is_noise = (
        (attack.kinds.leader if attack.identifier else finding.kind) == SCAN
        and not is_inside
        and site.is_home(finding.destination)
        and not finding.details.snapshot["source"]["past"]["answered"][0]
    )
    if attack.is_quiet and attack.identifier and not is_noise:
        attack = _leave_background(attack, finding, attacker, tracker)
    elif not attack.identifier:
        attack.is_quiet = is_noise
    attack.add(finding, attacker)
    if attack.is_quiet and attack.is_confirmed:
        attack = _join_background(attack, now, tracker)
    return Placement(attack, _keys_to_keep(finding, attack.kinds.leader, footprint, by_kind))


def _keys(finding: Flagged, attacker: bytes, is_inside: bool) -> tuple[Key, list[Key]]:
    """The same traffic is the same attack, whichever kind the models take it for just now."""
    victim, port = finding.destination, finding.port if finding.details.is_aimed else None
    if is_denial(finding.kind):
        keys = [Key(_denial_of(victim))]
        if finding.details.is_main_source:
            keys.append(Key(("flooder", attacker)))
    elif finding.kind == BRUTE_FORCE:
        # A guesser inside must not vanish among those from outside.
        keys = [Key(("guesser", attacker)), Key(("login", victim, port, is_inside))]
    else:
        keys = [Key((str(finding.kind), attacker))]
    return Key((attacker, victim, port), FOOTPRINT_TIME), keys


def _keys_to_keep(finding: Flagged, kind: Kind, footprint: Key, by_kind: list[Key]) -> list[Key]:
    """A stray finding in an incident of that kind must draw in no other attack."""
    if is_denial(finding.kind):
        is_telling, is_alike = finding.details.is_main_source, is_denial(kind)
    else:
        is_telling = not (finding.kind == SCAN and finding.details.is_aimed)
        is_alike = finding.kind == kind
    return ([footprint] if is_telling else []) + (by_kind if is_alike else [])


def _denial_of(victim: bytes) -> Hashable:
    return ("victim", victim)


def _is_victims_reply(finding: Flagged, tracker: Tracker) -> bool:
    """The meter takes a reply for a new flow when it missed or evicted the request."""
    denial = tracker.holder(_denial_of(finding.source))
    snapshot = finding.details.snapshot[0]
    return finding.details.looks_like_reply and (
        (denial is not None and finding.time - denial.last_finding < FOOTPRINT_TIME)
        or snapshot["flows_back"] >= max(16, snapshot["pair"]["past"]["flows"])
    )


def _join_background(scan: Attack, now: int, tracker: Tracker) -> Attack:
    background = tracker.find([BACKGROUND], now) or scan
    assert isinstance(background, Attack)
    if background is not scan:
        tracker.end(scan, now)
        background.absorb(scan)
    tracker.register(background, BACKGROUND, now)
    return background


def _leave_background(
    background: Attack, finding: Flagged, attacker: bytes, tracker: Tracker
) -> Attack:
    """The scanner has found something, or turned to another attack."""
    if list(background.attackers.counts) != [attacker]:
        tracker.release(background, set(background.keys) - {BACKGROUND.name})
        return Attack(finding)
    tracker.release(background, [BACKGROUND.name])
    background.is_quiet = False
    return background
