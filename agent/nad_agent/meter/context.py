"""Host context: exact counts of the recent flows in each scope that a flow belongs to.

A window is the current period and the one before it, so `recent` spans 5 to 10 s and `past`
5 to 10 minutes. A flow is first counted when it is a second old, with its outcome so far.

While a source keeps to one channel, its pair, sweep and channel would only repeat its counts, so
they stay folded into it. Each source of a flood thus costs one scope instead of four.
"""

import cython
from cython.cimports.nad_agent._c import SECOND, i64, memory_of, memset, prefetch, u32
from cython.cimports.nad_agent.meter import _flow as known
from cython.cimports.nad_agent.meter import windows
from cython.cimports.nad_agent.meter._cache import prefetch_all
from cython.cimports.nad_agent.meter._flow import (
    CHANNEL,
    DESTINATION,
    NONE,
    PAIR,
    SCOPES,
    SERVICE,
    SOURCE,
    SWEEP,
    Context,
    ContextRef,
    CountsRef,
    FlowRef,
    Scope,
    ScopeArray,
    ScopeRef,
    SnapshotRef,
    recent_flows,
)
from cython.cimports.nad_agent.meter._packet import Address, Key, KeyRef, make_key, same_address
from cython.cimports.nad_agent.meter.scopes import channel_key, scope_key
from cython.cimports.nad_agent.meter.slots import Index, Queues

from nad_agent.meter.memory import zeroed_table

MAX_SCOPES = 65536
RECENT_PERIOD = cython.declare(i64, 5 * SECOND)
PAST_PERIOD = cython.declare(i64, 300 * SECOND)

# Scopes made by a crowd are evicted first, so that a flood does not erase everyone else.
CROWD_FLOWS = cython.declare(u32, 1000)
_IN_CROWD = cython.declare(cython.int, 0)
_NEAR_CROWD = cython.declare(cython.int, 1)
_ORDINARY = cython.declare(cython.int, 2)


class HostContext:
    held: list[ScopeRef]  # the scopes of the flow counted last
    held_slots: list[int]

    def __init__(self) -> None:
        self.index, self.tiers = Index(MAX_SCOPES), Queues(MAX_SCOPES)
        self.array = zeroed_table(MAX_SCOPES * cython.sizeof(Scope))
        self.scopes = cython.cast(ScopeArray, memory_of(self.array))
        self.evicted = self.held_count = 0

    def set_time(self, now: i64) -> cython.void:
        self.recent_period = now // RECENT_PERIOD
        self.past_period = now // PAST_PERIOD

    def count(
        self, flow: FlowRef, channel: KeyRef, increment: CountsRef, is_final: cython.bint
    ) -> cython.void:
        """Count what the flow has done since it was last counted."""
        is_open: cython.bint = (
            flow.facts & (known.ESTABLISHED | known.ENDED) == known.ESTABLISHED and not is_final
        )
        self.held_count = self.hold(flow, channel)
        if increment.flows:
            windows.count_peer(self.held[SOURCE], self.held[PAIR])
            windows.count_peer(self.held[DESTINATION], self.held[PAIR])
            windows.count_peer(self.held[SERVICE], self.held[CHANNEL])
            windows.count_port(self.held[SOURCE], self.held[SWEEP])
            windows.count_port(self.held[DESTINATION], self.held[SERVICE])
            if self.held_count == SCOPES:
                windows.count_peer(self.held[SWEEP], self.held[CHANNEL])
                windows.count_port(self.held[PAIR], self.held[CHANNEL])
        number: cython.int
        for number in range(self.held_count):
            scope: ScopeRef = self.held[number]
            windows.add_increment(scope, flow, increment)
            scope.open = max(0, scope.open + is_open - flow.counted.is_open)
        flow.counted.is_open = is_open

    def destination_of(self, flow: FlowRef) -> ScopeRef:
        """The held scope that stands for the destination of the flow counted last."""
        return self.held[PAIR if flow.standing & known.APART_FROM_DESTINATION else DESTINATION]

    def service_of(self, flow: FlowRef) -> ScopeRef:
        return self.held[CHANNEL if flow.standing & known.APART_FROM_SERVICE else SERVICE]

    def describe(self, flow: FlowRef, snapshot: SnapshotRef) -> cython.void:
        key: Key = channel_key(flow, False)
        channel: KeyRef = cython.address(key)
        self.unfold_source(channel)
        self.read(channel, SOURCE, cython.address(snapshot.source))
        self.read(channel, DESTINATION, cython.address(snapshot.destination))
        self.read(channel, PAIR, cython.address(snapshot.pair))
        self.read(channel, SERVICE, cython.address(snapshot.service))
        self.read(channel, SWEEP, cython.address(snapshot.sweep))
        self.read(channel, CHANNEL, cython.address(snapshot.channel))
        if flow.standing & known.APART_FROM_DESTINATION:
            _stand_in(cython.address(snapshot.destination), cython.address(snapshot.pair))
        if flow.standing & known.APART_FROM_SERVICE:
            _stand_in(cython.address(snapshot.service), cython.address(snapshot.channel))
        channel[0] = channel_key(flow, True)
        self.unfold_source(channel)
        reverse = cython.declare(Context)
        self.read(channel, PAIR, cython.address(reverse))
        snapshot.flows_back = reverse.past.flows
        self.read(channel, SOURCE, cython.address(reverse))
        snapshot.flows_by_destination = reverse.past.flows
        self.read(channel, DESTINATION, cython.address(reverse))
        snapshot.flows_to_source = reverse.past.flows

    def warm(self, channel: KeyRef) -> cython.void:
        """Fetch ahead for a coming flow, which likely has as many scopes as the last."""
        number: cython.int
        for number in range(self.held_count):
            key: Key = scope_key(channel, number)
            slot: cython.int = self.index.warm(cython.address(key), number)
            if slot != NONE and slot != self.held_slots[number]:
                prefetch(cython.address(self.tiers.links[slot]))
                prefetch_all(cython.address(self.scopes[slot]), cython.sizeof(Scope))

    def hold(self, flow: FlowRef, channel: KeyRef) -> cython.int:
        """Returns how many distinct scopes are held. A folded source stands in for the rest."""
        is_new: cython.bint = self.hold_scope(channel, SOURCE)
        source: ScopeRef = self.held[SOURCE]
        if is_new:
            source.is_folded = True
            source.sole_destination, source.sole_service = channel.other, channel.rest
        elif source.is_folded and not (
            source.sole_service == channel.rest
            and same_address(source.sole_destination, channel.other)
        ):
            self.unfold(self.held_slots[SOURCE])
        count: cython.int = PAIR if source.is_folded else SCOPES
        number: cython.int
        for number in range(SOURCE + 1, count):
            self.hold_scope(channel, number)
        for number in range(count, SCOPES):
            self.held[number] = source
        tier: cython.int = _ORDINARY
        if flow.facts & known.ESTABLISHED:  # so not forged
            tier = _ORDINARY
        elif (
            flow.standing & known.IN_SPREAD
            or max(recent_flows(self.held[SERVICE]), recent_flows(source)) > CROWD_FLOWS
        ):
            tier = _IN_CROWD
        elif recent_flows(self.held[DESTINATION]) > CROWD_FLOWS:
            tier = _NEAR_CROWD
        for number in range(count):
            scope: ScopeRef = self.held[number]
            scope.tier = max(scope.tier, tier)
            self.tiers.append(scope.tier, self.held_slots[number])
        return count

    def hold_scope(self, channel: KeyRef, number: cython.int) -> cython.bint:
        """Take one scope out of eviction's reach until all are found. True if it is new."""
        key: Key = scope_key(channel, number)
        slot: cython.int = self.find(cython.address(key))
        is_new: cython.bint = slot == NONE
        if is_new:
            slot = self.add(cython.address(key))
        self.held_slots[number] = slot
        self.held[number] = cython.address(self.scopes[slot])
        self.tiers.remove(slot)
        return is_new

    def unfold_source(self, channel: KeyRef) -> cython.void:
        key: Key = scope_key(channel, SOURCE)
        slot: cython.int = self.index.find(cython.address(key))
        if slot != NONE and self.scopes[slot].is_folded:
            self.tiers.remove(slot)
            self.unfold(slot)
            self.tiers.append(self.scopes[slot].tier, slot)

    def unfold(self, source_slot: cython.int) -> cython.void:
        source: ScopeRef = cython.address(self.scopes[source_slot])
        source.is_folded = False
        address: Address = self.index.nodes[source_slot].key.one
        channel: Key = make_key(address, source.sole_destination, source.sole_service)
        number: cython.int
        for number in range(PAIR, SCOPES):
            self.hold_scope(cython.address(channel), number)
            self.held[number][0] = source[0]
            windows.narrow(self.held[number], number)
            self.tiers.append(source.tier, self.held_slots[number])

    def find(self, key: KeyRef) -> cython.int:
        slot: cython.int = self.index.find(key)
        if slot != NONE:
            windows.roll(cython.address(self.scopes[slot].recent), self.recent_period)
            windows.roll(cython.address(self.scopes[slot].past), self.past_period)
        return slot

    def add(self, key: KeyRef) -> cython.int:
        slot: cython.int = NONE
        tier: cython.int
        for tier in range(_ORDINARY + 1):  # a scope that has aged out goes first, and is no loss
            oldest: cython.int = self.tiers.heads[tier]
            if oldest != NONE and self.scopes[oldest].past.period < self.past_period - 1:
                slot = oldest
        if slot == NONE and self.index.size == self.index.capacity:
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

    def read(self, channel: KeyRef, scope: cython.int, context: ContextRef) -> cython.void:
        key: Key = scope_key(channel, scope)
        slot: cython.int = self.find(cython.address(key))
        if slot == NONE:
            memset(context, 0, cython.sizeof(Context))
            return
        windows.sum_window(cython.address(self.scopes[slot].recent), cython.address(context.recent))
        windows.sum_window(cython.address(self.scopes[slot].past), cython.address(context.past))
        context.open = self.scopes[slot].open
        context.dialogue = self.scopes[slot].last_dialogue


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _stand_in(crowded: ContextRef, own: ContextRef) -> cython.void:
    crowded[0] = own[0]
    crowded.recent.peers, crowded.past.peers = own.recent.flows != 0, own.past.flows != 0
