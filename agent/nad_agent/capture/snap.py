"""How much of each live frame the kernel copies: headers, or all of what a LAN says of itself."""

from contextlib import suppress

from nad_agent.capture import programs
from nad_agent.capture.libpcap import Instructions, PcapError

SNAP_LENGTH = 256  # headers, even in a tunnel over IPv6
WHOLE_LENGTH = 10240  # a jumbo frame

_NEIGHBOURS = "arp or (ip6[6] = 58 and ip6[40] >= 133 and ip6[40] <= 137)"
_NAME_PORTS = (53, 67, 547, 5353)  # DNS, the servers of DHCP and DHCPv6, and mDNS
# Tunnels that mirror a LAN: how to tell each, and where its Ethernet frame usually starts.
_MIRRORS = (
    ("udp dst port 4789 or udp dst port 8472", "udp", 16),  # VXLAN
    ("udp dst port 37008", "udp", 13),  # TZSP
    ("ip proto 47 and ip[22:2] = 0x88be", "ip", 36),  # ERSPAN II
)


def snapping(program: Instructions, link: int, *, names: bool) -> Instructions:
    """The program, whose result now tells the kernel how much to copy."""
    whole = _NEIGHBOURS
    if names:
        whole += f" or tcp port 53 or (udp port ({' or '.join(map(str, _NAME_PORTS))}))"
    expressions = [whole]
    if link == programs.ETHERNET or link in programs.SWITCH_TAG_BYTES:
        expressions.append(f"vlan and ({whole})")  # the kernel takes off the outer tag only
        expressions += [_mirrored_names(*mirror) for mirror in _MIRRORS if names]
    tests = []
    for expression in expressions:
        with suppress(PcapError):  # this link carries no such frames
            tests.append(programs.compile_past_switch_tag(expression, link))
    return programs.with_snap_lengths(program, SNAP_LENGTH, WHOLE_LENGTH, tests)


def _mirrored_names(tunnel: str, layer: str, at: int) -> str:
    ports = (f"{layer}[{at + end}:2] = {port}" for end in (34, 36) for port in _NAME_PORTS)
    is_udp = f"{layer}[{at + 12}:2] = 0x0800 and {layer}[{at + 23}] = 17"
    return f"ip and ({tunnel}) and {is_udp} and ({' or '.join(ports)})"
