"""Host context: exact counts of the recent flows in each scope that a flow belongs to.

A window is the current period and the one before it, so `recent` spans 5 to 10 s and `past`
5 to 10 minutes. A flow is first counted when it is a second old, with its outcome so far.

A scope that would only repeat a wider one stays folded into it: a pair into a source that keeps to
one channel, and a sweep, service or channel into a host or pair that keeps to one port. Each source
of a flood thus costs one scope instead of four, and most honest pairs one instead of two.
"""

import cython
from cython.cimports.nad_agent._c import NONE, SECOND, i64, memory_of, memset, prefetch, u32
from cython.cimports.nad_agent.detectors.attacks.context import windows
from cython.cimports.nad_agent.detectors.attacks.context._context import (
    APART_FROM_DESTINATION,
    APART_FROM_SERVICE,
    CHANNEL,
    DESTINATION,
    IN_SPREAD,
    PAIR,
    SCOPES,
    SERVICE,
    SOURCE,
    SWEEP,
    Context,
    ContextRef,
    IncrementRef,
    Scope,
    ScopeArray,
    ScopeRef,
    SnapshotRef,
    channel_key,
    flows_in,
    recent_flows,
    scope_key,
)
from cython.cimports.nad_agent.flows import _flow as known
from cython.cimports.nad_agent.flows._flow import FlowRef
from cython.cimports.nad_agent.tables._cache import prefetch_all
from cython.cimports.nad_agent.tables._keys import Address, Key, KeyRef, make_key, same_address
from cython.cimports.nad_agent.tables.slots import Index, Queues

from nad_agent.tables.memory import zeroed_table

MAX_SCOPES = 65536
RECENT_PERIOD = cython.declare(i64, 5 * SECOND)
PAST_PERIOD = cython.declare(i64, 300 * SECOND)

# Scopes made by a crowd are evicted first, so that a flood does not erase everyone else. They get
# half the table, so that it never makes the rest resident.
CROWD_FLOWS = cython.declare(u32, 1000)
_IN_CROWD = cython.declare(cython.int, 0)
_NEAR_CROWD = cython.declare(cython.int, 1)
_ORDINARY = cython.declare(cython.int, 2)
_NO_SCOPE = cython.declare(ScopeRef, cython.NULL)


class HostContext:
    held: list[ScopeRef]  # the scopes of the flow counted last
    held_slots: list[int]  # NONE for one that is folded

    def __init__(self) -> None:
        self.index, self.tiers = Index(MAX_SCOPES), Queues(MAX_SCOPES)
        self.array = zeroed_table(MAX_SCOPES * cython.sizeof(Scope))
        self.scopes = cython.cast(ScopeArray, memory_of(self.array))
        self.evicted = 0

    def set_time(self, now: i64) -> cython.void:
        self.recent_period = now // RECENT_PERIOD
        self.past_period = now // PAST_PERIOD

    def count(
        self, flow: FlowRef, channel: KeyRef, increment: IncrementRef, is_final: cython.bint
    ) -> cython.void:
        """Count what the flow has done since it was last counted."""
        is_open: cython.bint = (
            flow.facts & (known.ESTABLISHED | known.ENDED) == known.ESTABLISHED and not is_final
        )
        self.hold(channel)
        self.requeue(flow)
        number: cython.int
        if increment.counts.flows:
            windows.count_peer(self.held[SOURCE], self.held[PAIR])
            windows.count_peer(self.held[DESTINATION], self.held[PAIR])
            for number in range(SWEEP, CHANNEL):
                if self.held_slots[number] != NONE:
                    windows.count_peer(self.held[number], self.held[CHANNEL])
            for number in range(SWEEP):
                if self.held_slots[number] != NONE:
                    windows.count_port(self.held[number], self.held[number + SWEEP])
        for number in range(SCOPES):
            if self.held_slots[number] != NONE:
                scope: ScopeRef = self.held[number]
                windows.add_increment(scope, flow, increment)
                scope.open = max(0, scope.open + is_open - flow.counted.is_open)
        flow.counted.is_open = is_open

    def destination_of(self, flow: FlowRef) -> ScopeRef:
        """The held scope that stands for the destination of the flow counted last."""
        return self.held[PAIR if flow.crowd_role & APART_FROM_DESTINATION else DESTINATION]

    def service_of(self, flow: FlowRef) -> ScopeRef:
        return self.held[CHANNEL if flow.crowd_role & APART_FROM_SERVICE else SERVICE]

    def describe(self, flow: FlowRef, snapshot: SnapshotRef) -> cython.void:
        key: Key = channel_key(flow, False)
        channel: KeyRef = cython.address(key)
        source: ScopeRef = self.find(channel, SOURCE)
        destination: ScopeRef = self.find(channel, DESTINATION)
        pair: ScopeRef = self.find_pair(channel, source)
        _read(source, SOURCE, cython.address(snapshot.source))
        _read(destination, DESTINATION, cython.address(snapshot.destination))
        _read(pair, PAIR, cython.address(snapshot.pair))
        _read(self.find_at_port(channel, SWEEP, source), SWEEP, cython.address(snapshot.sweep))
        service: ScopeRef = self.find_at_port(channel, SERVICE, destination)
        _read(service, SERVICE, cython.address(snapshot.service))
        _read(self.find_at_port(channel, CHANNEL, pair), CHANNEL, cython.address(snapshot.channel))
        if flow.crowd_role & APART_FROM_DESTINATION:
            _stand_in(cython.address(snapshot.destination), cython.address(snapshot.pair))
        if flow.crowd_role & APART_FROM_SERVICE:
            _stand_in(cython.address(snapshot.service), cython.address(snapshot.channel))
        channel[0] = channel_key(flow, True)
        source = self.find(channel, SOURCE)
        snapshot.flows_by_destination = _past_flows(source)
        snapshot.flows_back = _past_flows(self.find_pair(channel, source))
        snapshot.flows_to_source = _past_flows(self.find(channel, DESTINATION))

    def warm(self, channel: KeyRef) -> cython.void:
        """Fetch ahead for a coming flow, whose scopes are likely folded as the last one's were."""
        number: cython.int
        for number in range(SCOPES):
            if self.held_slots[number] == NONE:
                continue
            key: Key = scope_key(channel, number)
            slot: cython.int = self.index.warm(cython.address(key), number)
            if slot != NONE and slot != self.held_slots[number]:
                prefetch(cython.address(self.tiers.links[slot]))
                prefetch_all(cython.address(self.scopes[slot]), cython.sizeof(Scope))

    def warm_reverse(self, channel: KeyRef) -> cython.void:
        """Likewise for the hosts of a flow's reverse, which mostly have no such scopes."""
        number: cython.int
        for number in range(PAIR):
            key: Key = scope_key(channel, number)
            self.index.warm(cython.address(key), SCOPES + number)

    def hold(self, channel: KeyRef) -> cython.void:
        """Find or add the channel's scopes, and take them out of eviction's reach."""
        self.hold_scope(channel, SOURCE)
        self.hold_scope(channel, DESTINATION)
        source: ScopeRef = self.held[SOURCE]
        if not source.has_many_channels and not (
            source.first_service == channel.rest
            and same_address(source.first_destination, channel.other)
        ):
            source.has_many_channels = True
            self.unfold(PAIR, SOURCE)
        if source.has_many_channels:
            self.hold_scope(channel, PAIR)
        else:
            self.fold(PAIR, SOURCE)
        wider: cython.int
        for wider in range(SWEEP):
            scope: ScopeRef = self.held[wider]
            if not scope.has_many_services and scope.first_service != channel.rest:
                scope.has_many_services = True
                self.unfold(wider + SWEEP, wider)
            if scope.has_many_services:
                self.hold_scope(channel, wider + SWEEP)
            else:
                self.fold(wider + SWEEP, wider)

    def requeue(self, flow: FlowRef) -> cython.void:
        """Put the held scopes last in line for eviction, in the tier that the flow earns."""
        tier: cython.int = _ORDINARY
        if flow.facts & known.ESTABLISHED:  # so not forged
            tier = _ORDINARY
        elif (
            flow.crowd_role & IN_SPREAD
            or max(recent_flows(self.held[SERVICE]), recent_flows(self.held[SOURCE])) > CROWD_FLOWS
        ):
            tier = _IN_CROWD
        elif recent_flows(self.held[DESTINATION]) > CROWD_FLOWS:
            tier = _NEAR_CROWD
        number: cython.int
        for number in range(SCOPES - 1, -1, -1):  # a narrow scope is lost without its wider one
            if self.held_slots[number] != NONE:
                scope: ScopeRef = self.held[number]
                scope.tier, scope.counted_period = max(scope.tier, tier), self.past_period
                self.tiers.append(scope.tier, self.held_slots[number])

    def hold_scope(self, channel: KeyRef, number: cython.int) -> cython.void:
        key: Key = scope_key(channel, number)
        slot: cython.int = self.index.find(cython.address(key))
        if slot == NONE:
            slot = self.add(cython.address(key))
            self.scopes[slot].first_destination = channel.other
            self.scopes[slot].first_service = channel.rest
        else:
            self.tiers.remove(slot)
        self.held[number], self.held_slots[number] = self.rolled(slot), slot

    def fold(self, number: cython.int, wider: cython.int) -> cython.void:
        self.held[number], self.held_slots[number] = self.held[wider], NONE

    def unfold(self, number: cython.int, wider: cython.int) -> cython.void:
        """Give what was folded into a held scope a copy of its own."""
        scope: ScopeRef = self.held[wider]
        source: Address = self.index.nodes[self.held_slots[wider]].key.one
        channel: Key = make_key(source, scope.first_destination, scope.first_service)
        self.hold_scope(cython.address(channel), number)
        self.held[number][0] = scope[0]
        self.held[number].counted_period = self.past_period  # as befits the end of its queue
        self.tiers.append(scope.tier, self.held_slots[number])

    def find(self, channel: KeyRef, number: cython.int) -> ScopeRef:
        """NULL if there is none, here and below."""
        key: Key = scope_key(channel, number)
        slot: cython.int = self.index.find(cython.address(key))
        return _NO_SCOPE if slot == NONE else self.rolled(slot)

    def find_pair(self, channel: KeyRef, source: ScopeRef) -> ScopeRef:
        if not source or source.has_many_channels:
            return self.find(channel, PAIR)
        return source if same_address(source.first_destination, channel.other) else _NO_SCOPE

    def find_at_port(self, channel: KeyRef, number: cython.int, wider: ScopeRef) -> ScopeRef:
        if not wider or wider.has_many_services:
            return self.find(channel, number)
        return wider if wider.first_service == channel.rest else _NO_SCOPE

    def rolled(self, slot: cython.int) -> ScopeRef:
        scope: ScopeRef = cython.address(self.scopes[slot])
        if scope.recent.period != self.recent_period:  # the longer period is a multiple
            windows.roll_scope(scope, self.recent_period, self.past_period)
        return scope

    def add(self, key: KeyRef) -> cython.int:
        slot: cython.int = NONE
        tier: cython.int
        for tier in range(_ORDINARY + 1):  # a scope that has aged out goes first, and is no loss
            oldest: cython.int = self.tiers.heads[tier]
            if oldest != NONE and self.scopes[oldest].counted_period < self.past_period - 1:
                slot = oldest
        is_crowded: cython.bint = self.tiers.sizes[_IN_CROWD] >= self.index.capacity // 2
        if slot == NONE and (is_crowded or self.index.size == self.index.capacity):
            tier = _IN_CROWD
            while self.tiers.sizes[tier] < self.index.capacity // 8:
                tier += 1
            slot = self.tiers.heads[tier]
            self.evicted += 1
        if slot != NONE:
            soon: cython.int = self.index.warm_removals(self.tiers.links, slot)
            prefetch_all(cython.address(self.scopes[soon]), cython.sizeof(Scope))
            self.tiers.remove(slot)
            self.index.remove(slot)
        slot = self.index.add(key)
        memset(cython.address(self.scopes[slot]), 0, cython.sizeof(Scope))
        self.scopes[slot].recent.period = self.recent_period
        self.scopes[slot].past.period = self.past_period
        return slot


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read(scope: ScopeRef, number: cython.int, context: ContextRef) -> cython.void:
    if not scope:
        memset(context, 0, cython.sizeof(Context))
        return
    windows.sum_periods(scope, context)
    context.open, context.dialogue = scope.open, scope.last_dialogue
    # A wider scope may stand for it, and count what it holds fixed.
    if number in (PAIR, CHANNEL):
        context.recent.peers = context.past.peers = 0
    if number >= SWEEP:
        context.recent.ports = context.past.ports = 0


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _past_flows(scope: ScopeRef) -> u32:
    return flows_in(cython.address(scope.past)) if scope else 0


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _stand_in(crowded: ContextRef, own: ContextRef) -> cython.void:
    crowded[0] = own[0]
    crowded.recent.peers, crowded.past.peers = own.recent.flows != 0, own.past.flows != 0
