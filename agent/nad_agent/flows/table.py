"""Owns a flow's life: when it is reviewed, written, forgotten or evicted.

A row passes through one queue per age. Each queue is in order of age, so the clock only ever
looks at their heads. Once written, a conversation is remembered a while, in case it goes on.
"""

import cython
from cython.cimports.nad_agent._c import NONE, SECOND, i64, memory_of, prefetch, u32
from cython.cimports.nad_agent.decode._wire import TCP, UDP
from cython.cimports.nad_agent.flows._flow import (
    ENDED,
    ESTABLISHED,
    FRAGMENT_SECONDS,
    ROW_SECONDS,
    Flow,
    FlowArray,
    FlowRef,
    Row,
    SlotStatus,
    SlotStatusArray,
)
from cython.cimports.nad_agent.flows.dispatch import Dispatch
from cython.cimports.nad_agent.tables._cache import prefetch_all
from cython.cimports.nad_agent.tables._keys import KeyRef
from cython.cimports.nad_agent.tables._slots import LinkArray
from cython.cimports.nad_agent.tables.slots import Index, Queues

from nad_agent.tables.memory import zeroed_table

REVIEW_SECONDS = (1, 4, 8, 16, 32, 64)
BRIEF_SECONDS = 16  # a conversation this short cannot go on for longer after its row ends
OPEN_TCP_SECONDS = 1800  # keep-alives of phones and IoT devices can be this far apart
# Half-open flows get half the table, so a flood never makes the rest resident. A scan of every
# port always fits.
LEAST_HALF_OPEN = 65_536
TICK = cython.declare(i64, SECOND // 4)
NEVER = cython.declare(i64, 1 << 62)

_LAST_STAGE = cython.declare(cython.int, len(REVIEW_SECONDS))
_REMEMBERED_BRIEFLY = cython.declare(cython.int, _LAST_STAGE + 1)
_REMEMBERED = cython.declare(cython.int, _LAST_STAGE + 2)
_REMEMBERED_OPEN = cython.declare(cython.int, _LAST_STAGE + 3)


class FlowTable:
    def __init__(self, capacity: int, dispatch: Dispatch) -> None:
        self.index = Index(capacity)
        self.stages, self.half_open = Queues(capacity), Queues(capacity)
        self.arrays = (
            zeroed_table(capacity * cython.sizeof(Flow)),
            zeroed_table(capacity * cython.sizeof(SlotStatus)),
        )
        self.flows = cython.cast(FlowArray, memory_of(self.arrays[0]))
        self.statuses = cython.cast(SlotStatusArray, memory_of(self.arrays[1]))
        self.most_half_open = max(LEAST_HALF_OPEN, capacity // 2)
        self.dispatch = dispatch
        seconds = (*REVIEW_SECONDS, ROW_SECONDS, BRIEF_SECONDS, ROW_SECONDS, OPEN_TCP_SECONDS)
        self.stage_ages = [age * SECOND for age in seconds]
        self.next_tick = NEVER
        self.evicted = 0

    @property
    def open_rows(self) -> int:
        return self.index.size - self.closed_conversations() - self.stages.sizes[_REMEMBERED_OPEN]

    def add(self, key: KeyRef, now: i64) -> cython.int:
        half_open: cython.int = self.half_open.sizes[0]
        if half_open >= self.most_half_open:
            self.evict(self.half_open.heads[0], now)
        elif self.index.size == self.index.capacity:
            # Half-open flows keep a small share, or no handshake could finish in a full table.
            if self.closed_conversations() or half_open <= self.index.capacity // 16:
                self.evict(self.oldest(), now)
            else:
                self.evict(self.half_open.heads[0], now)
        slot: cython.int = self.index.add(key)
        if self.index.free != NONE:
            prefetch_all(cython.address(self.flows[self.index.free]), cython.sizeof(Flow))
        return slot

    def evict(self, slot: cython.int, now: i64) -> cython.int:
        self.index.warm_removals(self.half_open.links, slot)
        self.warm_evictions(slot)
        if self.statuses[slot].has_row:
            self.evicted += not (self.flows[slot].is_copy or self.flows[slot].ends.headless)
            self.close_row(slot, now)
        self.forget(slot)
        return 0

    def open_row(self, slot: cython.int, now: i64) -> cython.void:
        self.statuses[slot].since = now
        self.statuses[slot].has_row = self.statuses[slot].is_half_open = True
        stage: cython.int = 0 if self.dispatch.is_watching else _LAST_STAGE
        self.stages.append(stage, slot)
        self.half_open.append(0, slot)
        if self.stages.sizes[stage] == 1:
            self.next_tick = min(self.next_tick, _tick_after(self.deadline(stage)))

    def leave_half_open(self, slot: cython.int) -> cython.void:
        self.half_open.remove(slot)
        self.statuses[slot].is_half_open = False

    def continues(self, slot: cython.int, time: i64) -> cython.bint:
        """Whether a packet after the flow's row still belongs to its conversation."""
        flow: FlowRef = cython.address(self.flows[slot])
        return _is_open(flow) or (
            flow.ends.protocol in (TCP, UDP) and time - flow.row.last <= ROW_SECONDS * SECOND
        )

    def close_row(self, slot: cython.int, now: i64) -> cython.int:
        self.leave_half_open(slot)
        self.statuses[slot].has_row = False
        self.dispatch.write(cython.address(self.flows[slot]), now)
        return 0

    def advance(self, now: i64) -> cython.int:
        while self.next_tick <= now:
            self.tick(self.next_tick)
        return 0

    def finish(self, now: i64) -> cython.int:
        stage: cython.int
        slot: cython.int
        for stage in range(_LAST_STAGE, -1, -1):
            slot = self.stages.heads[stage]
            while slot != NONE:
                self.warm_reviews(slot)
                self.dispatch.review(cython.address(self.flows[slot]), now)
                slot = self.stages.links[slot].after
        self.dispatch.end_reviews(now)
        self.dispatch.is_finishing = True
        while self.index.size:
            slot = self.oldest()
            if self.statuses[slot].has_row:
                self.close_row(slot, now)
            self.forget(slot)
        self.dispatch.is_finishing = False
        self.next_tick = NEVER
        return 0

    def review(self, slot: cython.int, stage: cython.int, now: i64) -> cython.int:
        flow: FlowRef = cython.address(self.flows[slot])
        self.warm_reviews(slot)
        if flow.ends.headless and now - flow.row.last > FRAGMENT_SECONDS * SECOND:
            self.close_row(slot, now)
            self.forget(slot)
            return 0
        self.dispatch.review(flow, now)
        self.stages.append(stage + 1, slot)
        # A handshake is handed on at the second review.
        is_due_again: cython.bint = stage == 0 and flow.row.syn_ack_rtt != NONE
        self.statuses[slot].is_idle = not (is_due_again or _is_open(flow) or flow.ends.headless)
        return 0

    def retire(self, slot: cython.int, now: i64) -> cython.int:
        """Write the row, and remember its conversation for as long as that may go on."""
        flow: FlowRef = cython.address(self.flows[slot])
        self.warm_reviews(slot)
        self.close_row(slot, now)
        self.statuses[slot].since = now
        stage: cython.int = _REMEMBERED_OPEN if _is_open(flow) else _REMEMBERED
        if not self.continues(slot, now + self.stage_ages[_REMEMBERED_BRIEFLY]):
            stage = _REMEMBERED_BRIEFLY
        self.stages.append(stage, slot)
        return 0

    def tick(self, now: i64) -> cython.int:
        stage: cython.int
        slot: cython.int
        for stage in range(_LAST_STAGE):
            while self.deadline(stage) < now:
                slot = self.stages.heads[stage]
                if self.statuses[slot].is_idle:
                    self.stages.append(stage + 1, slot)
                else:
                    self.review(slot, stage, now)
        self.dispatch.end_reviews(now)
        while self.deadline(_LAST_STAGE) < now:
            self.retire(self.stages.heads[_LAST_STAGE], now)
        soonest: i64 = NEVER
        for stage in range(_REMEMBERED_OPEN + 1):
            while stage > _LAST_STAGE and self.deadline(stage) < now:
                slot = self.stages.heads[stage]
                soon: cython.int = self.index.warm_removals(self.stages.links, slot)
                prefetch(cython.address(self.statuses[soon]))
                self.forget(slot)
            soonest = min(soonest, self.deadline(stage))
        self.next_tick = _tick_after(soonest)
        return 0

    def warm_look_up(self, hashed: u32) -> cython.void:
        slot: cython.int = self.index.warm_node(hashed)
        if slot != NONE and self.half_open.sizes[0] < self.most_half_open:  # else most are new
            prefetch(cython.address(self.statuses[slot]))
            prefetch_all(cython.address(self.flows[slot]), cython.sizeof(Flow))

    def warm_evictions(self, slot: cython.int) -> cython.void:
        """Fetch ahead for the last reviews of the flows that are evicted after this one."""
        slot = _later(self.half_open.links, slot, 3)
        self.dispatch.warm(cython.address(self.flows[slot]))
        slot = _later(self.half_open.links, slot, 3)
        prefetch(cython.address(self.statuses[slot]))
        prefetch(cython.address(self.stages.links[slot]))
        prefetch_all(cython.address(self.flows[slot]), cython.sizeof(Flow))

    def warm_reviews(self, slot: cython.int) -> cython.void:
        """Fetch ahead for the reviews of the flows behind this one in its stage."""
        slot = _later(self.stages.links, slot, 3)
        self.dispatch.warm(cython.address(self.flows[slot]))
        flow: FlowRef = cython.address(self.flows[_later(self.stages.links, slot, 4)])
        prefetch_all(flow, cython.sizeof(Flow) - cython.sizeof(Row) + 64)
        prefetch(cython.address(flow.row.forward))
        prefetch(cython.address(flow.row.backward))

    def deadline(self, stage: cython.int) -> i64:
        slot: cython.int = self.stages.heads[stage]
        return NEVER if slot == NONE else self.statuses[slot].since + self.stage_ages[stage]

    def forget(self, slot: cython.int) -> cython.void:
        self.stages.remove(slot)
        self.index.remove(slot)

    def closed_conversations(self) -> cython.int:
        return self.stages.sizes[_REMEMBERED_BRIEFLY] + self.stages.sizes[_REMEMBERED]

    def oldest(self) -> cython.int:
        """What a full table misses least: a remembered conversation, else the oldest row."""
        stage: cython.int = _REMEMBERED_BRIEFLY
        if not self.stages.sizes[stage]:
            stage = _REMEMBERED if self.stages.sizes[_REMEMBERED] else _REMEMBERED_OPEN
        while self.stages.sizes[stage] == 0:
            stage -= 1
        return self.stages.heads[stage]


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _later(links: LinkArray, slot: cython.int, places: cython.int) -> cython.int:
    """The slot that many places behind this one in its queue, or the last."""
    for _ in range(places):
        if links[slot].after != NONE:
            slot = links[slot].after
    return slot


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_open(flow: FlowRef) -> cython.bint:
    return flow.facts & (ESTABLISHED | ENDED) == ESTABLISHED


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _tick_after(time: i64) -> i64:
    return (time // TICK + 1) * TICK
