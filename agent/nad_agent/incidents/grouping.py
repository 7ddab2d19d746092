"""Which findings are one attack."""

from collections.abc import Hashable
from typing import NamedTuple

from nad_agent.detect.finding import ANY_PORT, Finding
from nad_agent.incidents.incident import QUIET_TIME
from nad_agent.kinds import Kind
from nad_agent.meter.records import SECOND

FOOTPRINT_TIME = 20 * SECOND
BACKGROUND = ("background",)


class Key(NamedTuple):
    """Findings that share a key are one incident, if no more than `lifetime` apart."""

    name: Hashable
    lifetime: int = QUIET_TIME


def keys_of(finding: Finding, attacker: bytes, is_inside: bool) -> list[Key]:
    """The most specific first."""
    victim = finding.destination
    # The same traffic is the same attack, whichever kind the models take it for just now.
    port = finding.port if finding.is_aimed else ANY_PORT
    footprint = Key((attacker, victim, port), FOOTPRINT_TIME)
    if finding.kind in (Kind.SCAN, Kind.ANOMALY):
        return [footprint, Key((finding.kind, attacker))]
    if finding.kind is Kind.BRUTE_FORCE:
        # A guesser inside must not vanish among those from outside.
        return [footprint, Key(("guesser", attacker)), Key(("login", victim, port, is_inside))]
    keys = [footprint, Key(denial_of(victim))]
    return [*keys, Key(("flooder", attacker))] if finding.is_main_source else keys


def denial_of(victim: bytes) -> Hashable:
    return ("victim", victim)
