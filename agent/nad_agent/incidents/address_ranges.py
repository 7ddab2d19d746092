"""Tells whether a packed address lies in some networks, without unpacking it."""

from bisect import bisect
from collections.abc import Collection
from ipaddress import IPv4Network, IPv6Network, collapse_addresses

from nad_agent.meter.link_messages import is_ipv4
from nad_agent.meter.records import as_bytes
from nad_agent.policy import Network


class AddressRanges:
    def __init__(self, networks: Collection[Network]) -> None:
        # Apart, since a short IPv6 prefix spans the addresses that stand for IPv4.
        self._ipv4 = _bounds(
            [*collapse_addresses(n for n in networks if isinstance(n, IPv4Network))]
        )
        self._ipv6 = _bounds(
            [*collapse_addresses(n for n in networks if isinstance(n, IPv6Network))]
        )

    def __contains__(self, address: bytes) -> bool:
        return bisect(self._ipv4 if is_ipv4(address) else self._ipv6, address) % 2 == 1


def _bounds(disjoint: list[Network]) -> list[bytes]:
    """In order, each network's first address, and what sorts just after its last."""
    bounds = []
    for network in disjoint:
        bounds.append(as_bytes(network.network_address))
        bounds.append(as_bytes(network.broadcast_address) + b"\0")
    return bounds
