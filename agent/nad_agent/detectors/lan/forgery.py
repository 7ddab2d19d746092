"""All that one sender has forged, and how an alert tells of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nad_agent.detectors.lan.claims import Claimant
from nad_agent.detectors.lan.stations import Station
from nad_agent.detectors.lan.wording import MOST_NAMED, named, on_link, some_named
from nad_agent.incidents.alert import Severity, Traffic
from nad_agent.incidents.incident import Description
from nad_agent.incidents.wording import counted, duration
from nad_agent.kinds import SPOOFING
from nad_agent.network.table import DeviceTable
from nad_agent.streams.link_messages import UNSPECIFIED, LinkMessage
from nad_agent.tables.addresses import is_ipv4, mac_text, unpacked

MAX_ADDRESSES = 256  # that are taken, and that are told


class Taken(NamedTuple):
    owner: int  # its MAC address, or 0 if it was never heard
    is_gateway: bool


@dataclass(slots=True)
class Forgery:
    forger: int  # 0 if the senders are made up
    first: int
    latest: LinkMessage
    messages: int = 0
    taken: dict[bytes, Taken] = field(default_factory=dict)
    told: dict[bytes, None] = field(default_factory=dict)
    has_told_all: bool = False

    def add(
        self, message: LinkMessage, claimant: Claimant, taken: Taken, receiver: Station
    ) -> None:
        self.latest = message
        self.messages += claimant.unreported
        claimant.unreported = 0
        if message.address in self.taken or len(self.taken) < MAX_ADDRESSES:
            self.taken[message.address] = taken
        self.has_told_all |= not message.is_unicast
        # Some tools leave the target's address out, so the frame's receiver decides first.
        for told in receiver.own(message.address), message.peer:
            if message.is_unicast and told not in (*UNSPECIFIED, message.address):
                if len(self.told) < MAX_ADDRESSES:
                    self.told[told] = None
                break

    def describe(self, station: Station, devices: DeviceTable) -> Description:
        now = self.latest.time
        address, *others = sorted(self.taken, key=lambda each: not self.taken[each].is_gateway)
        owner, is_gateway = self.taken[address]
        who = f"{mac_text(self.forger)} claims" if self.forger else "many MAC addresses claim"
        what = f"the gateway's address {unpacked(address)}" if is_gateway else unpacked(address)
        name = devices.name_at(address, now, owner) if owner else None
        whose = f"belongs to {f'{name} at ' if name else ''}{mac_text(owner)}"
        evidence = [f"{who} {what}, which {whose if owner else 'is not its own'}"]
        if others:
            evidence.append(f"it also claims {some_named(devices, others, now)}")
        if self.told:
            evidence.append(f"it told {some_named(devices, self.told, now)}")
        if self.has_told_all:
            evidence.append("it told every device on the link")
        evidence.append(f"{counted(self.messages, 'forged claim')} in {duration(now - self.first)}")
        if not is_ipv4(address) and station.own_ipv4 not in UNSPECIFIED:
            evidence.append(f"the sender is also {named(devices, station.own_ipv4, now)}")
        expression = " or ".join(map(_claims_on, [address, *others][:MOST_NAMED]))
        return on_link(self.latest.but(address=address), expression)(
            kind=SPOOFING,
            title="ARP spoofing" if is_ipv4(address) else "neighbour spoofing",
            severity=Severity.HIGH if is_gateway else Severity.MEDIUM,
            first_seen=self.first,
            source=station.own(address),
            destination=address,
            source_mac=self.forger,
            destination_mac=owner,
            targets=tuple(dict.fromkeys([address, *others, *self.told])),
            evidence=tuple(evidence),
            traffic=Traffic(packets_to_victim=self.messages),
        )


def _claims_on(address: bytes) -> str:
    """A tcpdump expression for all of them, true or forged."""
    if is_ipv4(address):
        return f"arp src host {unpacked(address)}"
    target = " and ".join(
        f"ip6[{48 + at}:4] = 0x{address[at : at + 4].hex()}" for at in (0, 4, 8, 12)
    )
    own = f"ip6[40] >= 134 and ip6[40] <= 135 and src host {unpacked(address)}"
    return f"(icmp6 and ((ip6[40] = 136 and {target}) or ({own})))"
