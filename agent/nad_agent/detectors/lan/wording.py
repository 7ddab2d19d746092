"""What the descriptions of all incidents on the link have in common."""

from collections.abc import Collection
from functools import partial
from itertools import islice

from nad_agent.detectors.lan import LAN
from nad_agent.flows.records import ICMPV6, UDP
from nad_agent.incidents.filters import Framing, with_vlans
from nad_agent.incidents.incident import Description
from nad_agent.network.table import DeviceTable
from nad_agent.streams.link_messages import DHCP_PORT, DHCPV6_PORT, LinkMessage
from nad_agent.tables.addresses import ip_text, is_ipv4, unpacked

MOST_NAMED = 4  # in one line of evidence
DHCP_NAMES = {DHCP_PORT: "DHCP", DHCPV6_PORT: "DHCPv6"}


def on_link(message: LinkMessage, expression: str = "") -> "partial[Description]":
    """A description up to that message, with this tcpdump expression unless it is UDP."""
    interface, vlans, _ = message.link
    version = 4 if is_ipv4(message.address) else 6
    expression = f"udp port {message.port}" if message.port else expression
    return partial(
        Description,
        last_seen=message.time,
        protocol=UDP if message.port else "ARP" if version == 4 else ICMPV6,
        detectors=(LAN,),
        score=1.0,
        filter=_wrapped(message) if message.wrapped_at else with_vlans(expression, vlans),
        framing=Framing(interface, vlans, version),
        is_on_link=True,
    )


def _wrapped(message: LinkMessage) -> str:
    """All of the message's protocol, by the bytes that lie where its header does."""
    at = message.wrapped_at
    if message.port:
        return f"link[{at}:2] = {message.port} or link[{at + 2}:2] = {message.port}"
    if is_ipv4(message.address):
        return f"link[{at + 2}:4] = 0x08000604"
    return f"link[{at - 34}:2] = 0x3aff and link[{at}] >= 134 and link[{at}] <= 136"


def named(devices: DeviceTable, address: bytes, time: int) -> str:
    name = devices.name_at(address, time)
    return f"{unpacked(address)} ({name})" if name else ip_text(address)


def some_named(devices: DeviceTable, addresses: Collection[bytes], time: int) -> str:
    first = ", ".join(named(devices, address, time) for address in islice(addresses, MOST_NAMED))
    others = len(addresses) - MOST_NAMED
    return f"{first} and {others:,} more" if others > 0 else first
