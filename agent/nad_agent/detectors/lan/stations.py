"""What each MAC address has shown of itself, which all the rules consult."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nad_agent import DAY
from nad_agent.network.device import Device
from nad_agent.network.table import DeviceTable
from nad_agent.streams.link_messages import NO_IPV4, NO_IPV6, LinkMessage, Sort
from nad_agent.tables.addresses import is_ipv4
from nad_agent.tables.bounded import BoundedDict

if TYPE_CHECKING:
    from nad_agent.detectors.lan.sweeps import Asker

NEVER = -(1 << 62)
MAX_ROUTERS = 256
MAX_STRANGERS = 2048


@dataclass(slots=True)
class Station:
    """Attached to the device that has the MAC address."""

    mac: int = 0
    last: int = NEVER  # when it was heard
    own_ipv4: bytes = NO_IPV4  # an address that nobody disputes
    own_ipv6: bytes = NO_IPV6
    used_ipv4: bytes = NO_IPV4  # the same, but not one that it has only been leased
    claimed: list[bytes] = field(default_factory=list)  # its first two IPv4 addresses
    forwarded: bytes = b""  # the latest outside address that it sent from
    forwarded_at: int = NEVER
    forwards_since: int = NEVER
    swept_at: int = NEVER
    serves: bool = False  # leases, or router advertisements
    does_failover: bool = False
    askers: "dict[bool, Asker]" = field(default_factory=dict)  # for IPv4, and not

    def own(self, like: bytes) -> bytes:
        """Its own address of the same IP version, or that version's zero."""
        return self.own_ipv4 if is_ipv4(like) else self.own_ipv6

    def set_own(self, address: bytes) -> None:
        if is_ipv4(address):
            self.own_ipv4 = self.used_ipv4 = address
        else:
            self.own_ipv6 = address

    def disown(self, address: bytes) -> None:
        if address == self.own(address):
            self.set_own(NO_IPV4 if is_ipv4(address) else NO_IPV6)

    def has_other_address(self, address: bytes) -> bool:
        """IPv4 alone counts: every host has several IPv6 addresses."""
        known = {self.own_ipv4, *self.claimed} - {NO_IPV4, address}
        return bool(known)

    @property
    def routes(self) -> bool:
        """On a LAN with public addresses, a host's own is not a sign of that."""
        is_recent = bool(self.forwarded) and self.last - self.forwarded_at < DAY
        return is_recent and self.forwarded[:14] != self.own_ipv4[:14]


class Stations:
    """Finds a MAC address's station, as of the message at hand."""

    def __init__(self, devices: DeviceTable) -> None:
        self._devices, self.now = devices, 0
        # A sender may be no device yet, or never: it forwards, or speaks only in others' names.
        self.strangers: BoundedDict[int, Station] = BoundedDict(MAX_STRANGERS)
        self.routers: dict[int, Station] = {}

    def get(self, mac: int) -> Station | None:
        return self._find(mac, self._devices.by_mac.at(mac, self.now))

    def _find(self, mac: int, device: Device | None) -> Station | None:
        station: Station | None = device.attached.get(Station) if device else None
        return station if station and station.mac == mac else self.strangers.get(mac)

    def of(self, mac: int) -> Station:
        return self.get(mac) or Station()

    def entry(self, mac: int) -> Station:
        """Made, if there is none."""
        device = self._devices.by_mac.at(mac, self.now)
        station = self._find(mac, device) or self.strangers.renew(
            mac, self.routers.get(mac) or Station(mac)
        )
        if device:
            device.attached[Station] = station
        return station

    def note(self, message: LinkMessage) -> Station:
        station = self.entry(message.sender)
        station.last = message.time
        if message.sort == Sort.FORWARDING:
            if not station.forwarded:
                station.forwards_since = message.time
            station.forwarded, station.forwarded_at = message.address, message.time
            if len(self.routers) < MAX_ROUTERS:
                self.routers[message.sender] = station
        elif message.sort == Sort.FAILOVER:
            station.does_failover = True
        return station

    def expire(self, now: int) -> None:
        self.routers = {mac: each for mac, each in self.routers.items() if now - each.last < DAY}
