"""What all incidents have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, TypedDict

from nad_agent.incidents.alert import Alert, Direction, Phase
from nad_agent.incidents.policy import Address, Policy
from nad_agent.meter.identity import identities
from nad_agent.meter.records import ICMP, ICMPV6, SECOND, TCP, UDP, Records, from_first_sender

QUIET_TIME = 300 * SECOND
LEAST_UPDATE = 5 * SECOND

_PROTOCOL_NAMES = {ICMP: "ICMP", TCP: "TCP", UDP: "UDP", ICMPV6: "IPv6-ICMP"}


class Setting(TypedDict):
    """The fields of an alert that the tracker knows."""

    incident_id: str
    phase: Phase
    time: int


class Site:
    """What turns the meter's numbers into the operator's: the clock, names and policy."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.epoch = 0
        self.interfaces: tuple[str, ...] = ()

    def place(self, flows: Records, source: Address, destination: Address) -> dict[str, Any]:
        """The fields of an alert that say where its one flow was seen."""
        ends = flows["ends"][0]
        one, other = flows["source"]["mac"], flows["destination"]["mac"]
        from_home, to_home = self.policy.is_home(source), self.policy.is_home(destination)
        number, protocol = int(ends["interface"]), int(ends["protocol"])
        return {
            "src_ip": str(source),
            "dest_ip": str(destination),
            "proto": _PROTOCOL_NAMES.get(protocol, str(protocol)),
            "direction": _DIRECTIONS[from_home, to_home],
            "community_id": identities(flows)[0][-1],
            "interface": (number < len(self.interfaces) and self.interfaces[number]) or None,
            "vlans": tuple(filter(None, divmod(int(ends["vlans"]), 1 << 12))),
            "src_mac": mac_text(from_home * int(from_first_sender(flows, one, other)[0])),
            "dest_mac": mac_text(to_home * int(from_first_sender(flows, other, one)[0])),
        }


_DIRECTIONS = {
    (True, True): Direction.INTERNAL,
    (True, False): Direction.OUTBOUND,
    (False, True): Direction.INBOUND,
    (False, False): Direction.EXTERNAL,
}


def mac_text(mac: int) -> str | None:
    return mac.to_bytes(6).hex(":") if mac else None


class Incident(ABC):
    """Gathers findings. The tracker decides when it starts, is updated and ends."""

    def __init__(self) -> None:
        self.keys: dict[Hashable, int] = {}  # by which findings join it, and until when
        self.last_finding = 0
        self.first_epoch = self.last_epoch = 0  # the clock may be set while it is open
        self.deadline = 0  # when it ends, unless more is found
        self.is_background = False  # scans from outside that found nothing open
        self.identifier = ""  # given when it starts
        self.scheduled: float = math.inf  # when the tracker next looks at the deadline
        self.told_at = 0
        self.update_interval = 0
        self.told: Hashable = None  # the `gist` of its latest alert

    @property
    @abstractmethod
    def is_confirmed(self) -> bool: ...

    @property
    def gist(self) -> Hashable:
        """A change in this deserves an update."""
        return None

    def is_due_for_update(self, now: int) -> bool:
        if self.gist != self.told:
            return now - self.told_at >= LEAST_UPDATE
        return not self.is_background and now - self.told_at >= self.update_interval

    @abstractmethod
    def alert(self, setting: Setting, site: Site) -> Alert: ...
