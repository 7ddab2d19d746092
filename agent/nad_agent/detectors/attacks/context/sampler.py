"""The stream of snapshots. It samples flows, so that scoring has a bounded cost per second.

Every flow is counted in host context. Only one that nears the floor of some attack gets a
snapshot, and a routine one only now and then. Each source, service, destination and subnet has its
own budget of them, so a flood is sampled while everyone else is still scored.
"""

from typing import NamedTuple

import cython
from cython.cimports.nad_agent._c import SECOND, i64, memset, u32, u64
from cython.cimports.nad_agent.decode._wire import ICMPV6, UDP
from cython.cimports.nad_agent.detectors.attacks.context import crowds, logins, routine, windows
from cython.cimports.nad_agent.detectors.attacks.context._context import (
    CHANNEL,
    DESTINATION,
    IN_SPREAD,
    PAIR,
    SCOPES,
    SERVICE,
    SOURCE,
    SWEEP,
    Increment,
    IncrementRef,
    ScopeRef,
    Snapshot,
    SnapshotRef,
    SubnetRef,
    WindowRef,
    channel_key,
    flows_in,
    recent_flows,
    recent_packets,
    sample_snapshot,
)
from cython.cimports.nad_agent.detectors.attacks.context.counts import HostContext
from cython.cimports.nad_agent.detectors.attacks.context.long_memory import LongMemory
from cython.cimports.nad_agent.detectors.attacks.context.subnets import Subnets
from cython.cimports.nad_agent.flows._flow import INCREMENTS, CountsRef, FlowRef
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.tables._keys import Key, KeyRef
from cython.cimports.nad_agent.tables._rates import has_token, spend, take_token

from nad_agent.detectors.attacks.context import floors
from nad_agent.flows.outbox import record_type
from nad_agent.flows.streams import Stream
from nad_agent.summary import Summary

# What one snapshot costs each budget, in time. A budget saves up to `SAVINGS` of it.
HOST_COST = cython.declare(i64, SECOND // 8)  # a source or a service
DESTINATION_COST = cython.declare(i64, SECOND // 24)  # or a subnet
SENSOR_COST = cython.declare(i64, SECOND // 1000)
RESERVE_COST = cython.declare(i64, SECOND // 100)
SAVINGS = cython.declare(i64, 2 * SECOND)
RESERVE_SAVINGS = cython.declare(i64, 8 * SECOND)
SUSPECT_SAVINGS = cython.declare(i64, 5 * SECOND)  # at one a second, enough for an incident
# Between the snapshots of a source's routine flows to one port. Their findings can still add up.
ROUTINE_GAP = cython.declare(i64, 30 * SECOND)

# A flow is looked at again only if it is busy, repeats others, or is one of many held open.
BUSY_PACKETS = cython.declare(u32, floors.BUSY_PACKETS)
REPEATED_FLOWS = cython.declare(u32, 4)
MANY_FLOWS = cython.declare(u32, floors.MANY_FLOWS)
LOGIN_REPEATS = cython.declare(u32, floors.LOGIN_REPEATS)

# Recent flows to a destination, or unanswered from a source, past which host context sees it all.
FAST_FLOWS = cython.declare(u32, 200)
# One packet in so many sets a host apart from its subnet, and a source from that host's others.
MAIN_HOST = cython.declare(u64, 6)
MAIN_SOURCE = cython.declare(u64, 16)


class Sampling(NamedTuple):
    """The stream's options."""

    takes_small: bool = False  # even flows that near no floor
    separates_crowds: bool = True  # a flow is told from the crowd on its destination, or subnet
    is_format_2: bool = False  # or older, whose models know fewer logins


class Sampler(Reader):
    chosen: list[FlowRef]  # await a snapshot until all flows of this tick are counted

    def __init__(self, stream: Stream, max_flows: int) -> None:
        super().__init__(stream, max_flows)
        self.interests = INCREMENTS
        self.context, self.subnets, self.memory = HostContext(), Subnets(), LongMemory()
        self.counts_probes = True  # of flows like the latest, in long memory
        self.taken = self.left_out = self.chosen_count = self.chosen_done = 0
        self.common_budget = self.reserve_budget = self.grace = 0

    def configure(self, options: Sampling) -> None:
        self.takes_small, self.separates_crowds, self.is_format_2 = options

    def add_counts(self, summary: Summary) -> None:
        summary.evicted_hosts = self.context.evicted
        summary.snapshots, summary.unscored_snapshots = self.taken, self.left_out

    def finish(self) -> None:
        """Renew every budget, as the time that would have done so is not going to pass."""
        self.grace += SAVINGS

    def warm(self, flow: FlowRef) -> cython.void:
        channel: Key = channel_key(flow, False)
        self.context.warm(cython.address(channel))
        if self.counts_probes and not flow.counted.facts:
            self.memory.warm(cython.address(channel), SERVICE)

    def warm_snapshot(self, flow: FlowRef) -> cython.void:
        """Fetch ahead once more, since many other reviews may lie between."""
        channel: Key = channel_key(flow, False)
        self.context.warm(cython.address(channel))
        self.memory.warm(cython.address(channel), SCOPES)
        channel = channel_key(flow, True)
        self.context.warm_reverse(cython.address(channel))

    def before_turn(self, flow: FlowRef) -> cython.void:
        if flow.counted.is_open:
            nothing = cython.declare(Increment)
            memset(cython.address(nothing), 0, cython.sizeof(Increment))
            channel: Key = channel_key(flow, False)
            self.context.count(flow, cython.address(channel), cython.address(nothing), True)

    def on_increment(
        self, flow: FlowRef, counts: CountsRef, new_facts: u32, now: i64, is_final: cython.bint
    ) -> cython.bint:
        if _is_link_upkeep(flow):
            return False
        increment = cython.declare(Increment)
        increment.counts = counts[0]
        windows.note_traits(flow, new_facts, cython.address(increment.traits))
        if self.review(flow, cython.address(increment), now, is_final):
            self.chosen[self.chosen_count] = flow
            self.chosen_count += 1
        return self.chosen_count == cython.sizeof(self.chosen) // cython.sizeof(FlowRef)

    def after_reviews(self, now: i64, activity_count: i64) -> cython.bint:
        while self.chosen_done < self.chosen_count:
            self.warm_snapshot(self.chosen[min(self.chosen_done + 2, self.chosen_count - 1)])
            snapshot: SnapshotRef = cython.cast(SnapshotRef, self.outbox.place())
            self.take(self.chosen[self.chosen_done], now, snapshot)
            snapshot.activity_count, snapshot.rank = activity_count, self.chosen_done
            self.chosen_done += 1
            if self.outbox.is_full():
                return True
        self.chosen_count = self.chosen_done = 0
        return False

    def review(
        self, flow: FlowRef, increment: IncrementRef, now: i64, is_final: cython.bint
    ) -> cython.bint:
        """Count the increment in host context, and say whether to take a snapshot of the flow."""
        is_first: cython.bint = increment.counts.flows != 0
        is_suspect: cython.bint = self.count(flow, increment, now, is_final)
        is_spread: cython.bint = flow.crowd_role & IN_SPREAD != 0
        if not (
            is_first
            or is_suspect
            or is_spread
            or flow.fresh_packets >= BUSY_PACKETS
            or flows_in(cython.address(self.context.held[CHANNEL].past)) >= REPEATED_FLOWS
            or self.context.service_of(flow).open >= MANY_FLOWS
        ):
            return False
        is_routine: cython.bint = not (
            self.takes_small or is_suspect or is_spread
        ) and routine.is_routine(self.context, flow)
        if is_routine and now < self.context.held[SWEEP].routine_due:
            return False
        if self.separates_crowds:
            is_suspect = is_suspect or crowds.nears_own_floor(self.context)
        is_wanted: cython.bint = self.takes_small or is_suspect or is_spread
        if not (is_wanted or crowds.nears_shared_floor(self.context, flow)):
            return False
        if is_routine:
            self.context.held[SWEEP].routine_due = now + ROUTINE_GAP
        now += self.grace
        if self.can_afford(flow, now) or self.can_spare(flow, now, is_first, is_suspect):
            return True
        self.left_out += 1
        return False

    def count(
        self, flow: FlowRef, increment: IncrementRef, now: i64, is_final: cython.bint
    ) -> cython.bint:
        """Sets the flow's role in crowds. True if it adds to something slow that nears a floor."""
        key: Key = channel_key(flow, False)
        channel: KeyRef = cython.address(key)
        self.context.set_time(now)
        self.memory.set_time(now)
        is_spread: cython.bint = self.subnets.count(
            flow, channel, cython.address(increment.counts), self.context.recent_period
        )
        flow.crowd_role = IN_SPREAD if is_spread else 0
        self.context.count(flow, channel, increment, is_final)
        destination: ScopeRef = self.context.held[DESTINATION]
        if is_spread:  # unless its host bears far more than a share, or is having its ports scanned
            subnet: SubnetRef = self.subnets.held
            packets: u64 = subnet.current.packets_out + subnet.previous.packets_out
            own: u64 = recent_packets(destination)
            is_main: cython.bint = MAIN_SOURCE * recent_packets(self.context.held[PAIR]) > own
            if MAIN_HOST * own > packets or (is_main and crowds.is_port_scan(self.context)):
                flow.crowd_role = 0
        if self.separates_crowds and not flow.crowd_role:
            flow.crowd_role = crowds.crowd_role(self.context, flow)
        is_slow: cython.bint = False
        self.counts_probes = not is_spread and recent_flows(destination) < FAST_FLOWS
        if increment.counts.flows and self.counts_probes:
            recent: WindowRef = cython.address(self.context.held[SOURCE].recent)
            answered: u32 = recent.current.answered + recent.previous.answered
            is_fast: cython.bint = flows_in(recent) >= FAST_FLOWS + answered
            is_slow = self.memory.count_probe(flow, channel, is_fast)
        if increment.traits.ended:
            is_slow |= self.memory.count_session(flow, channel, self.is_format_2)
        return is_slow or (not self.is_format_2 and 2 * logins.login_repeats(flow) >= LOGIN_REPEATS)

    def can_afford(self, flow: FlowRef, now: i64) -> cython.bint:
        source: ScopeRef = self.context.held[SOURCE]
        service: ScopeRef = self.context.service_of(flow)
        destination: ScopeRef = self.context.destination_of(flow)
        subnet: SubnetRef = self.subnets.held
        is_spread: cython.bint = flow.crowd_role & IN_SPREAD != 0 and self.separates_crowds
        shared: i64 = max(self.common_budget, subnet.spent if is_spread else 0)
        if not has_token(max(source.spent, service.spent, destination.spent, shared), now, SAVINGS):
            return False
        # When the sensor's budget runs low, sources take turns rather than the earliest all.
        is_scarce: cython.bint = self.common_budget > now + SAVINGS // 2
        destination.spent, service.spent, source.spent = (  # these may be one folded scope
            max(destination.spent, now) + DESTINATION_COST,
            max(service.spent, now) + HOST_COST,
            max(source.spent, now) + (2 * SAVINGS if is_scarce else HOST_COST),
        )
        if is_spread:
            spend(cython.address(subnet.spent), now, DESTINATION_COST)
        spend(cython.address(self.common_budget), now, SENSOR_COST)
        return True

    def can_spare(
        self, flow: FlowRef, now: i64, is_first: cython.bint, is_suspect: cython.bint
    ) -> cython.bint:
        """A reserve sees a busy or suspect source once a second, whoever has used up the rest."""
        if not has_token(self.reserve_budget, now, RESERVE_SAVINGS):
            return False
        source: ScopeRef = self.context.held[SOURCE]
        is_due: cython.bint
        if flow.crowd_role & IN_SPREAD and self.separates_crowds:
            is_due = _is_round(self.subnets.held.current.flows)
        elif is_suspect and take_token(cython.address(source.spent), now, SECOND, SUSPECT_SAVINGS):
            is_due = True
        else:
            is_busy: cython.bint = (
                recent_flows(source) >= MANY_FLOWS or flow.fresh_packets >= BUSY_PACKETS
            )
            # So is every step in the growth of a burst, however short it is.
            has_grown: cython.bint = is_first and (
                _is_round(recent_flows(source))
                or _is_round(recent_flows(self.context.held[DESTINATION]))
            )
            is_due = has_grown or (is_busy and source.spent <= now)
        if is_due:
            source.spent = max(source.spent, now + SECOND)
            spend(cython.address(self.reserve_budget), now, RESERVE_COST)
        return is_due

    def take(self, flow: FlowRef, now: i64, snapshot: SnapshotRef) -> cython.void:
        snapshot.time = now
        snapshot.flow = flow[0]
        snapshot.is_login = logins.is_login(flow, self.is_format_2)
        snapshot.login_repeats = 0 if self.is_format_2 else logins.login_repeats(flow)
        self.context.describe(flow, snapshot)
        key: Key = channel_key(flow, False)
        channel: KeyRef = cython.address(key)
        self.subnets.describe(flow, channel, cython.address(snapshot.subnet))
        self.memory.read(channel, SWEEP, cython.address(snapshot.hours.sweep))
        self.memory.read(channel, PAIR, cython.address(snapshot.hours.pair))
        self.memory.read(channel, SERVICE, cython.address(snapshot.hours.service))
        self.memory.read(channel, CHANNEL, cython.address(snapshot.hours.channel))
        self.taken += 1


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_link_upkeep(flow: FlowRef) -> cython.bint:
    """DHCPv6 and neighbour discovery within the link, whose abuse `lan` names for what it is."""
    if flow.ends.destination.high >> 48 not in (0xFF02, 0xFE80):
        return False
    if flow.ends.protocol == UDP:
        return flow.ends.destination_port in (546, 547)
    return flow.ends.protocol == ICMPV6 and flow.ends.icmp_type in (135, 136)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_round(count: u32) -> cython.bint:
    """True of eight counts in each doubling, from 64 up."""
    return count >= 64 and count // (count & (0 - count)) < 16


SNAPSHOT = record_type(sample_snapshot(), cython.sizeof(Snapshot))
SNAPSHOTS = Stream("snapshots", SNAPSHOT, 1024, Sampler, options=Sampling())
