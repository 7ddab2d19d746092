"""Decides which flows get a snapshot, so that scoring has a bounded cost per second.

Every flow is counted in host context. Each source, service and destination then has its own
budget of snapshots, so a flood is sampled while everyone else is still scored.
"""

from collections.abc import Collection

import cython
from cython.cimports.nad_agent._c import SECOND, i64, u32
from cython.cimports.nad_agent.meter._flow import (
    CHANNEL,
    DESTINATION,
    NONE,
    SERVICE,
    SOURCE,
    CountsRef,
    FlowRef,
    ScopeRef,
    SnapshotRef,
    flows_in,
    recent_flows,
)
from cython.cimports.nad_agent.meter._packet import Key, make_key
from cython.cimports.nad_agent.meter.context import HostContext
from cython.cimports.nad_agent.meter.slots import Index

# What one snapshot costs each budget, in time. A budget saves up to `SAVINGS` of it.
HOST_COST = cython.declare(i64, SECOND // 8)  # a source or a service
DESTINATION_COST = cython.declare(i64, SECOND // 24)
SENSOR_COST = cython.declare(i64, SECOND // 1000)
RESERVE_COST = cython.declare(i64, SECOND // 100)
SAVINGS = cython.declare(i64, 2 * SECOND)

# A flow is looked at again only if it is busy, repeats others, or is one of many held open.
BUSY_PACKETS = cython.declare(u32, 64)
REPEATED_FLOWS = cython.declare(u32, 4)
MANY_FLOWS = cython.declare(u32, 8)


class Sampler:
    def __init__(self) -> None:
        self.context = HostContext()
        self.taken = self.left_out = 0
        self.common_budget = self.reserve_budget = self.grace = 0
        self.set_exempt(())

    def refill(self) -> None:
        """Renew every budget, as the time that would have done so is not going to pass."""
        self.grace += SAVINGS

    def set_exempt(self, channels: Collection[tuple[int, int, int]]) -> None:
        """Hide flows from the detectors, by 128-bit source and destination, and port."""
        self.exempt = Index(len(channels) + 1)
        key = cython.declare(Key)
        for source, destination, port in channels:
            key.one.high, key.one.low = divmod(source, 1 << 64)
            key.other.high, key.other.low = divmod(destination, 1 << 64)
            key.rest = port
            self.exempt.add(cython.address(key))

    def review(
        self, flow: FlowRef, increment: CountsRef, now: i64, is_final: cython.bint
    ) -> cython.bint:
        """Count the increment in host context, and say whether to take a snapshot of the flow."""
        is_first: cython.bint = increment.flows != 0
        self.context.set_time(now)
        self.context.count(flow, increment, is_final)
        if not (
            is_first
            or flow.fresh_packets >= BUSY_PACKETS
            or flows_in(cython.address(self.context.held[CHANNEL].past)) >= REPEATED_FLOWS
            or self.context.held[SERVICE].open >= MANY_FLOWS
        ):
            return False
        if self.can_afford(flow, now + self.grace, is_first):
            return True
        self.left_out += 1
        return False

    def is_exempt(self, flow: FlowRef) -> cython.bint:
        if self.exempt.size == 0:
            return False
        out: Key = make_key(flow.ends.source, flow.ends.destination, flow.ends.destination_port)
        back: Key = make_key(flow.ends.destination, flow.ends.source, flow.ends.source_port)
        return (
            self.exempt.find(cython.address(out)) != NONE
            or self.exempt.find(cython.address(back)) != NONE
        )

    def can_afford(self, flow: FlowRef, now: i64, is_first: cython.bint) -> cython.bint:
        source: ScopeRef = self.context.held[SOURCE]
        service: ScopeRef = self.context.held[SERVICE]
        destination: ScopeRef = self.context.held[DESTINATION]
        if max(source.spent, service.spent, destination.spent, self.common_budget) < now + SAVINGS:
            # When the sensor's budget runs low, sources take turns rather than the earliest all.
            is_scarce: cython.bint = self.common_budget > now + SAVINGS // 2
            source.spent = max(source.spent, now) + (2 * SAVINGS if is_scarce else HOST_COST)
            service.spent = max(service.spent, now) + HOST_COST
            destination.spent = max(destination.spent, now) + DESTINATION_COST
            self.common_budget = max(self.common_budget, now) + SENSOR_COST
            return True
        # A busy source or flow is still seen once a second, whoever has used up the rest.
        is_busy: cython.bint = (
            recent_flows(source) >= MANY_FLOWS or flow.fresh_packets >= BUSY_PACKETS
        )
        # So is every step in the growth of a burst, however short it is.
        has_grown: cython.bint = is_first and (
            _is_round(recent_flows(source)) or _is_round(recent_flows(destination))
        )
        if (has_grown or (is_busy and source.spent <= now)) and self.reserve_budget < now + SAVINGS:
            source.spent = max(source.spent, now + SECOND)
            self.reserve_budget = max(self.reserve_budget, now) + RESERVE_COST
            return True
        return False

    def take(self, flow: FlowRef, now: i64, snapshot: SnapshotRef) -> cython.void:
        snapshot.time = now
        snapshot.flow = flow[0]
        self.context.describe(flow, snapshot)
        self.taken += 1


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_round(count: u32) -> cython.bint:
    """True of eight counts in each doubling, from 64 up."""
    return count >= 64 and count // (count & (0 - count)) < 16
