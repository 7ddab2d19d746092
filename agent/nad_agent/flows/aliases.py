"""Joins the two directions of a conversation that crosses from one VLAN or network id to another.

A mirror of a router's trunk shows each direction first on its sender's VLAN. Cilium, OVN and
asymmetric EVPN routing give each direction its own network id.
"""

import cython
import numpy as np
from cython.cimports.nad_agent._c import NONE, u32, u64
from cython.cimports.nad_agent.decode._packet import Endpoints, EndpointsRef, PacketRef
from cython.cimports.nad_agent.flows._recent import network_of
from cython.cimports.nad_agent.flows.keys import flow_key
from cython.cimports.nad_agent.flows.table import FlowTable
from cython.cimports.nad_agent.tables._keys import Address, Key, KeyRef, in_network, make_key
from cython.cimports.nad_agent.tables.slots import Index

from nad_agent.tables.memory import zeroed_table

MAX_ALIASES = 65536


class Aliases:
    """Maps a flow's key in one network to the network in which the flow is kept."""

    def __init__(self, table: FlowTable) -> None:
        self.table = table
        self.index, self.networks = Index(MAX_ALIASES), zeroed_table(MAX_ALIASES, np.uint64)

    def note_copy(self, copy: PacketRef, network: u64) -> cython.int:
        """A packet that was counted in `network` has gone on into another."""
        key: Key = flow_key(cython.address(copy.ends))
        return self.note(cython.address(key), network)

    def note_opening(self, packet: PacketRef) -> cython.int:
        """A flow has begun inside a tunnel, and its answer will come back through it."""
        key: Key = _path_key(packet, False)
        return self.note(cython.address(key), network_of(cython.address(packet.ends)))

    def find_flow(self, packet: PacketRef) -> cython.int:
        """The slot of the packet's flow in another network, to which it is moved; or NONE."""
        ends: Endpoints = packet.ends
        key: Key = flow_key(cython.address(ends))
        slot: cython.int = self.follow(cython.address(key), cython.address(ends))
        if slot == NONE and packet.ends.vni:
            way_back: Key = _path_key(packet, True)
            slot = self.follow(cython.address(way_back), cython.address(ends))
            if slot == NONE or (
                self.table.flows[slot].source.sent and self.table.flows[slot].destination.sent
            ):
                return NONE
            self.note(cython.address(key), network_of(cython.address(ends)))
        if slot != NONE:
            packet.ends = ends
        return slot

    def note(self, key: KeyRef, network: u64) -> cython.int:
        slot: cython.int = self.index.find(key)
        if slot == NONE:
            slot = self.index.recycle(key)
        self.networks[slot] = network
        return 0

    def follow(self, key: KeyRef, ends: EndpointsRef) -> cython.int:
        alias: cython.int = self.index.find(key)
        if alias == NONE:
            return NONE
        ends.vni, ends.vlans = self.networks[alias] >> 32, cython.cast(u32, self.networks[alias])
        kept: Key = flow_key(ends)
        return self.table.index.find(cython.address(kept))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _path_key(packet: PacketRef, is_reversed: cython.bint) -> Key:
    """One direction of a flow, and of the tunnel that carries it, whatever the network id."""
    sender: Address = in_network(packet.ends.source, packet.tunnel_datagram.one.low)
    receiver: Address = in_network(packet.ends.destination, packet.tunnel_datagram.other.low)
    rest: u64 = flow_key(cython.address(packet.ends)).rest
    return make_key(receiver, sender, rest) if is_reversed else make_key(sender, receiver, rest)
