"""A packet table with its labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nad_agent.kinds import Kind
from nad_training.lab.network import Network, Parties
from nad_training.lab.packets import MICROSECONDS, Packets, merge
from nad_training.lab.wire import addresses


@dataclass(frozen=True)
class Attack:
    """A flow is attack traffic when its first sender is a source and its receiver a target."""

    kind: Kind
    sources: frozenset[bytes]
    targets: frozenset[bytes]
    start: int  # microseconds, like the packets' times
    least_packets: int = 0  # to its target, before which nothing tells it from honest traffic

    def sent(self, packets: Packets) -> NDArray[np.bool_]:
        """Which packets go from a source to a target."""
        pairs = zip(packets["src"].tolist(), packets["dst"].tolist(), strict=True)
        return np.array([src in self.sources and dst in self.targets for src, dst in pairs], bool)

    def seen_in(self, packets: Packets) -> "Attack":
        """The attack as `packets` show it: only the parties seen, from the first packet seen."""
        sent = packets.compress(self.sent(packets))
        sources, targets = frozenset(sent["src"].tolist()), frozenset(sent["dst"].tolist())
        return replace(self, sources=sources, targets=targets, start=int(sent["time"][0]))


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    packets: Packets
    attacks: tuple[Attack, ...] = ()
    protocol: str = ""  # of its logins


def label(net: Network, kind: Kind, parties: Parties, packets: Packets) -> Attack:
    sources, targets = (frozenset(addresses(net, hosts).tolist()) for hosts in parties)
    return Attack(kind, sources, targets, 0).seen_in(packets)


def overlay(base: Scenario, other: Scenario, delay: float = 0) -> Scenario:
    """Lay `other` over `base`, so that it begins `delay` seconds after `base` does."""
    shift = int(base.packets["time"][0] - other.packets["time"][0]) + round(delay * MICROSECONDS)
    moved = other.packets.copy()
    moved["time"] += shift
    attacks = tuple(replace(attack, start=attack.start + shift) for attack in other.attacks)
    return Scenario(f"{base.name}+{other.name}", merge(base.packets, moved), base.attacks + attacks)
