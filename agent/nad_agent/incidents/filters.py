"""The tcpdump expression that selects an incident's packets."""

from typing import NamedTuple

import numpy as np

from nad_agent.incidents.policy import Address, Network
from nad_agent.meter.records import ICMP, ICMPV6, TCP, UDP

_PROTOCOLS = {ICMP: "icmp", TCP: "tcp", UDP: "udp", ICMPV6: "icmp6"}
_ADDRESS_OFFSETS = {4: (12, 16), 6: (8, 24)}


class Selection(NamedTuple):
    """The packets of these parties, in both directions. None is any."""

    source: Address | Network | None = None
    destination: Address | None = None
    protocol: int | None = None
    port: int | None = None


def packet_filter(selection: Selection, flow: np.void) -> str:
    """`flow` is one of the selected flows; it shows how their packets are framed."""
    ends = flow["source"], flow["destination"]
    offsets = sorted({int(end["ip_at"]) for end in ends if end["sent"]})
    version = int(flow["ends"]["version"])
    forms = [_wrapped(selection, at, version) for at in offsets if at]
    if not all(offsets):
        vlans = int(flow["ends"]["vlans"])
        forms.append(_behind_tags(_plain(selection), (vlans > 0) + (vlans > 0xFFF)))
    return forms[0] if len(forms) == 1 else " or ".join(f"({form})" for form in forms)


def _plain(selection: Selection) -> str:
    source, destination, protocol, port = selection
    terms = [
        f"{'host' if isinstance(party, Address) else 'net'} {party}"
        for party in (source, destination)
        if party is not None
    ]
    if protocol is not None:
        name = _PROTOCOLS.get(protocol, f"proto {protocol}")
        terms.append(name if port is None else f"{name} port {port}")
    return " and ".join(terms)


def _behind_tags(expression: str, tags: int) -> str:
    """Each `vlan` shifts all that follows it. A mirror port may tag one direction only."""
    if tags == 0:
        return expression
    return f"({expression}) or (vlan and ({_behind_tags(expression, tags - 1)}))"


def _wrapped(selection: Selection, ip_at: int, version: int) -> str:
    """tcpdump does not look into tunnels, so compare the inner header's bytes where they lie."""
    terms = []
    for party in (selection.source, selection.destination):
        if party is not None:
            places = (_equals(ip_at + at, _prefix(party)) for at in _ADDRESS_OFFSETS[version])
            terms.append(f"({' or '.join(places)})")
    if selection.protocol is not None and not (selection.source and selection.destination):
        terms.append(f"link[{ip_at + (9 if version == 4 else 6)}] = {selection.protocol}")
    return " and ".join(terms)


def _prefix(party: Address | Network) -> bytes:
    if isinstance(party, Address):
        return party.packed
    return party.network_address.packed[: party.prefixlen // 8]


def _equals(at: int, value: bytes) -> str:
    words = [f"link[{at + n}:4] = 0x{value[n : n + 4].hex()}" for n in range(0, len(value), 4)]
    return words[0] if len(words) == 1 else f"({' and '.join(words)})"
