"""The stream of what is said on the local link: ARP, neighbour discovery, DHCP and names.

They share one stream so that their order is the same at any batch size.
"""

import struct
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

import msgspec
import numpy as np

from nad_agent.flows.streams import Batch, Stream
from nad_agent.tables.addresses import IPV4_PREFIX

NO_IPV4, NO_IPV6 = IPV4_PREFIX + bytes(4), bytes(16)
UNSPECIFIED = (NO_IPV4, NO_IPV6)
DHCP_PORT, DHCPV6_PORT = 67, 547

LinkId = tuple[int, int, int]  # interface, VLAN ids and tenant: one broadcast domain


class Sort:
    """In each of the first five, `mac` claims `address`."""

    QUESTION = 1  # an ARP request or neighbour solicitation, for `peer`
    ANSWER = 2  # to a question that `peer` just asked
    ANNOUNCEMENT = 3  # to everyone, unasked
    UNASKED_ANSWER = 4  # to `peer` alone
    ROUTER_ADVERTISEMENT = 5
    LEASE_REQUEST = 6  # of the client `mac`, which may ask for `address` from the server `peer`
    LEASE_OFFER = 7  # of `address`, or else of settings alone, to `mac` by the server `peer`
    LEASE = 8  # likewise, granted
    OWN_NAME = 9  # that `address` announces in mDNS
    CONVERSATION = 10  # `address`, which is inside, takes part in one
    FORWARDING = 11  # a packet from `address`, which is outside
    FAILOVER = 12  # VRRP, CARP or HSRP, in which routers agree on who has a shared address
    NAME_ANSWER = 13  # that `name` is at `address`, to a question in LLMNR, NBT-NS or mDNS
    FORGED_ANSWER = 14  # `sender` and `mac` answered one DNS question of `peer` in two ways


class Given:
    """The kinds of setting that a server or a router hands out."""

    ROUTER = 1  # for any destination
    RESOLVER = 2
    NETWORK = 3  # in which the client gets an address
    ROUTE = 4  # a destination: through the IPv6 router that gives it, or else on the link
    SERVER = 5  # a DHCP server's identifier; from a router, that there is a DHCPv6 server
    PROXY = 6  # a script that chooses the web proxy (WPAD); the address is a hash of its URL


class Setting(NamedTuple):
    kind: int
    address: bytes
    prefix_length: int = 128

    def overlaps(self, other: "Setting") -> bool:
        host_bits = 128 - min(self.prefix_length, other.prefix_length)
        return not (int.from_bytes(self.address) ^ int.from_bytes(other.address)) >> host_bits


class LinkMessage(msgspec.Struct, frozen=True, gc=False):
    """A field that a message lacks is zero."""

    time: int
    sort: int
    link: LinkId
    sender: int  # the MAC address that the frame came from
    mac: int  # the one that the message speaks of
    receiver: int
    client: int  # a hash of the identifier under which a server keeps the client's lease
    holder: int  # the MAC address that had `address` before, if its repeats were not passed on
    holder_heard: int  # the time of the last
    address: bytes
    peer: bytes
    total: int  # of the messages that it stands for, with those shed before it
    wrapped_at: int  # of its ARP or transport header, in a frame that tcpdump cannot look into
    port: int  # of the UDP service
    is_ethernet: bool  # other link types may mix several interfaces
    is_unicast: bool
    is_relayed: bool  # by a DHCP relay agent
    name: bytes  # hostile
    packed_settings: bytes

    def but(self, **changes: object) -> "LinkMessage":
        return msgspec.structs.replace(self, **changes)

    @property
    def settings(self) -> dict[Setting, bool]:
        """All that a client would install, each with whether it is in force or withdrawn."""
        return _unpacked_settings(self.packed_settings)

    def given(self, kind: int) -> list[bytes]:
        return [each.address for each, holds in self.settings.items() if holds and each[0] == kind]


@lru_cache(maxsize=64)  # a server repeats its own in every message
def _unpacked_settings(packed: bytes) -> dict[Setting, bool]:
    return {
        Setting(kind, address, prefix_length): not is_withdrawn
        for address, prefix_length, is_withdrawn, kind in struct.iter_unpack("16s3B", packed)
    }


_FORMATS = "i8 u4 u4,u4,u4 u8 u8 u8 u8 u8 i8 V16 V16 u4 u4 u4 ? ? ? S63 S456"
_RECORD = np.dtype(
    list(zip(LinkMessage.__struct_fields__, _FORMATS.split(), strict=True)), align=True
)

# The inventory, which is on with any detector, supplies the `LinkReader`.
LINK_MESSAGES = Stream("link_messages", _RECORD, 1024)


_converted: list[tuple[object, list[LinkMessage]]] = [(None, [])]


def link_messages(batch: Batch) -> list[LinkMessage]:
    """Made once for all the readers of a batch."""
    records, (last, messages) = batch.of(LINK_MESSAGES), _converted[0]
    if records is not last:
        messages = list(starmap(LinkMessage, records.tolist()))
        _converted[0] = records, messages
    return messages


def is_group(mac: int) -> bool:
    """No network card has such an address."""
    return bool(mac >> 40 & 1)
