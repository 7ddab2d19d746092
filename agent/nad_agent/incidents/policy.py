"""What the operator says about the site: what is inside, and what is allowed."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network
from typing import NamedTuple

from nad_agent.kinds import Kind

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

PRIVATE_NETWORKS = tuple(
    map(
        ip_network,
        "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 169.254.0.0/16 127.0.0.0/8 "  # noqa: SIM905
        "fc00::/7 fe80::/10 ::1/128".split(),
    )
)


def within(address: Address, networks: tuple[Network, ...]) -> bool:
    return any(address in network for network in networks)


class AllowRule(NamedTuple):
    """Silences the findings that match every part given. An empty part matches anything."""

    sources: tuple[Network, ...] = ()
    destinations: tuple[Network, ...] = ()
    macs: tuple[str, ...] = ()  # of the source, as "aa:bb:cc:dd:ee:ff"
    ports: Collection[int] = ()  # of the destination
    kinds: tuple[Kind, ...] = ()

    def matches(
        self, kind: Kind, source: Address, destination: Address, port: int, mac: str | None
    ) -> bool:
        return (
            (not self.kinds or kind in self.kinds)
            and (not self.ports or port in self.ports)
            and (not self.macs or mac in self.macs)
            and (not self.sources or within(source, self.sources))
            and (not self.destinations or within(destination, self.destinations))
        )


class Policy(NamedTuple):
    home_networks: tuple[Network, ...] = PRIVATE_NETWORKS
    allow: tuple[AllowRule, ...] = ()

    def is_home(self, address: Address) -> bool:
        return within(address, self.home_networks)
