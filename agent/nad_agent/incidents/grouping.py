"""Which findings are one attack."""

from collections.abc import Hashable
from typing import NamedTuple

from nad_agent.detect.finding import Finding
from nad_agent.incidents.incident import QUIET_TIME
from nad_agent.kinds import Kind
from nad_agent.meter.records import SECOND

FOOTPRINT_TIME = 20 * SECOND
BACKGROUND = ("background",)
DENIALS = frozenset((Kind.FLOOD, Kind.REFLECTION, Kind.SLOW_DOS))


class Key(NamedTuple):
    """Findings that share a key are one incident, if no more than `lifetime` apart."""

    name: Hashable
    lifetime: int = QUIET_TIME


class Ties(NamedTuple):
    # The same traffic is the same attack, whichever kind the models take it for just now.
    footprint: Key
    by_kind: list[Key]

    @property
    def keys(self) -> list[Key]:
        return [self.footprint, *self.by_kind]

    def kept(self, finding: Finding, kind: Kind) -> list[Key]:
        """What an incident of that kind keeps, so that a stray finding draws in no other attack."""
        if finding.kind in DENIALS:
            is_telling, is_alike = finding.is_main_source, kind in DENIALS
        else:
            is_telling = not (finding.kind is Kind.SCAN and finding.is_aimed)
            is_alike = finding.kind is kind
        return [self.footprint] * is_telling + self.by_kind * is_alike


def ties_of(finding: Finding, attacker: bytes, is_inside: bool) -> Ties:
    victim, port = finding.destination, finding.port if finding.is_aimed else None
    if finding.kind in DENIALS:
        keys = [Key(denial_of(victim))] + [Key(("flooder", attacker))] * finding.is_main_source
    elif finding.kind is Kind.BRUTE_FORCE:
        # A guesser inside must not vanish among those from outside.
        keys = [Key(("guesser", attacker)), Key(("login", victim, port, is_inside))]
    else:
        keys = [Key((finding.kind, attacker))]
    return Ties(Key((attacker, victim, port), FOOTPRINT_TIME), keys)


def denial_of(victim: bytes) -> Hashable:
    return ("victim", victim)
