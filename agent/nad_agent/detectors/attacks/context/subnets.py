"""The recent load on each /24 or /64, to see a flood that stays small at every single host."""

import cython
from cython.cimports.nad_agent._c import NONE, i64, memory_of, memset, u32, u64
from cython.cimports.nad_agent.detectors.attacks.context._context import (
    IN_SPREAD,
    Load,
    LoadRef,
    Subnet,
    SubnetArray,
    SubnetRef,
    VoteRef,
)
from cython.cimports.nad_agent.flows import _flow as known
from cython.cimports.nad_agent.flows._flow import CountsRef, FlowRef
from cython.cimports.nad_agent.tables._ageing import roll
from cython.cimports.nad_agent.tables._keys import Key, KeyRef, make_key, no_address, same_address
from cython.cimports.nad_agent.tables.members import (
    add_member,
    bits_set,
    count_members,
    roll_members,
)
from cython.cimports.nad_agent.tables.slots import Index, Queues

from nad_agent.detectors.attacks.context import floors
from nad_agent.tables.memory import zeroed_table

MAX_SUBNETS = 4096
SPREAD_PACKETS = cython.declare(u64, floors.SPREAD_PACKETS)
SPREAD_FLOWS = cython.declare(u32, floors.SPREAD_FLOWS)
SPREAD_HOSTS = cython.declare(u32, floors.SPREAD_HOSTS)
LARGEST_LEAD = cython.declare(u32, 64)


class Subnets:
    held: SubnetRef
    held_key: Key

    def __init__(self) -> None:
        self.index, self.order = Index(MAX_SUBNETS), Queues(MAX_SUBNETS)
        self.array = zeroed_table(MAX_SUBNETS * cython.sizeof(Subnet))
        self.subnets = cython.cast(SubnetArray, memory_of(self.array))

    def count(
        self, flow: FlowRef, channel: KeyRef, increment: CountsRef, period: i64
    ) -> cython.bint:
        """True if many of the subnet's hosts are sent such traffic, in no connection."""
        self.hold(flow, channel)
        subnet: SubnetRef = self.held
        if subnet.period != period:
            current, previous = cython.address(subnet.current), cython.address(subnet.previous)
            roll(current, previous, cython.sizeof(Load), period - subnet.period)
            roll_members(cython.address(subnet.hosts), period - subnet.period)
            subnet.period = period
        is_established: cython.bint = flow.facts & known.ESTABLISHED != 0
        subnet.current.packets_out += increment.packets_out
        subnet.current.packets_in += increment.packets_in
        subnet.current.bytes_out += increment.bytes_out
        subnet.current.flows += 1
        subnet.current.answered += flow.facts & known.ANSWERED != 0
        subnet.current.established += is_established
        add_member(cython.address(subnet.hosts), channel.other.low)
        is_usual: cython.bint = _vote(cython.address(subnet.protocol), flow.ends.protocol)
        is_usual &= _vote(cython.address(subnet.service), channel.rest)
        flows: u32 = subnet.current.flows + subnet.previous.flows
        return (
            flows >= SPREAD_FLOWS
            and is_usual
            and not is_established
            and subnet.current.packets_out + subnet.previous.packets_out >= SPREAD_PACKETS
            and 4 * (subnet.current.established + subnet.previous.established) < flows
            and bits_set(cython.address(subnet.hosts)) >= SPREAD_HOSTS
        )

    def describe(self, flow: FlowRef, channel: KeyRef, load: LoadRef) -> cython.void:
        memset(load, 0, cython.sizeof(Load))
        if not flow.crowd_role & IN_SPREAD:
            return
        self.hold(flow, channel)
        subnet: SubnetRef = self.held
        load.packets_out = subnet.current.packets_out + subnet.previous.packets_out
        load.packets_in = subnet.current.packets_in + subnet.previous.packets_in
        load.bytes_out = subnet.current.bytes_out + subnet.previous.bytes_out
        load.flows = subnet.current.flows + subnet.previous.flows
        load.answered = subnet.current.answered + subnet.previous.answered
        load.established = subnet.current.established + subnet.previous.established
        load.hosts = count_members(cython.address(subnet.hosts))

    def hold(self, flow: FlowRef, channel: KeyRef) -> cython.void:
        """Find the destination's subnet, or add it in place of the one longest unused."""
        key: Key = make_key(channel.other, no_address(), 0)
        key.one.low = key.one.low >> 8 if flow.ends.version == 4 else 0
        if self.index.size and same_address(key.one, self.held_key.one):
            return
        slot: cython.int = self.index.find(cython.address(key))
        if slot == NONE:
            if self.index.size == self.index.capacity:
                self.index.remove(self.order.heads[0])
            slot = self.index.add(cython.address(key))
            memset(cython.address(self.subnets[slot]), 0, cython.sizeof(Subnet))
        self.order.append(0, slot)
        self.held, self.held_key = cython.address(self.subnets[slot]), key


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _vote(vote: VoteRef, value: u32) -> cython.bint:
    """False if another value has a clear majority."""
    if vote.lead == 0:
        vote.leader = value
    if vote.leader == value:
        vote.lead = min(vote.lead + 1, LARGEST_LEAD)
        return True
    vote.lead -= 1
    return 2 * vote.lead < LARGEST_LEAD
