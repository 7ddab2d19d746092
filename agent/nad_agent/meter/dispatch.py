"""Sends what the flow table yields to its readers: finished flows, snapshots and handshakes."""

from collections.abc import Callable

import cython
from cython.cimports.nad_agent._c import SECOND, i64
from cython.cimports.nad_agent.meter._flow import NONE, FlowRef, SnapshotRef
from cython.cimports.nad_agent.meter.outbox import Outbox
from cython.cimports.nad_agent.meter.sampler import Sampler
from cython.cimports.nad_agent.meter.statistics import end_burst

from nad_agent.meter.outbox import FLOW, SNAPSHOT
from nad_agent.meter.records import Records

HANDSHAKE_AGE = cython.declare(i64, 4 * SECOND)  # slow handshakes have finished by then


class Dispatch:
    chosen: list[FlowRef]  # await a snapshot until all flows of this tick are credited

    def __init__(
        self,
        on_flows: Callable[[Records], None] | None,
        on_observations: Callable[[Records, Records, int], None],
    ) -> None:
        self.on_flows, self.on_observations = on_flows, on_observations
        self.sampler = Sampler()
        self.flows, self.handshakes = Outbox(FLOW, 2048), Outbox(FLOW, 4096)
        self.snapshots = Outbox(SNAPSHOT, 1024)
        self.written = self.chosen_count = 0
        self.is_finishing = False
        self.watch(snapshots=False, handshakes=False)

    def watch(self, *, snapshots: bool, handshakes: bool) -> None:
        self.wants_snapshots, self.wants_handshakes = snapshots, handshakes
        self.is_watching = snapshots or handshakes

    def review(self, flow: FlowRef, now: i64) -> cython.int:
        if self.is_watched(flow):
            self.choose(flow, now, False)
            if now - flow.began >= HANDSHAKE_AGE:
                self.time_handshake(flow, now)
        return 0

    def take_snapshots(self, now: i64) -> cython.int:
        number: cython.int
        for number in range(self.chosen_count):
            place: SnapshotRef = cython.cast(SnapshotRef, self.snapshots.place())
            self.sampler.take(self.chosen[number], now, place)
            if self.snapshots.is_full():
                self.flush_observations(now)
        self.chosen_count = 0
        return 0

    def write(self, flow: FlowRef, now: i64) -> cython.int:
        """The flow's row is complete."""
        if self.is_watched(flow):
            if not self.is_finishing:
                self.choose(flow, now, True)
                self.take_snapshots(now)
            self.time_handshake(flow, now)
        if flow.is_copy or flow.ends.headless:
            return 0
        self.written += 1
        if self.on_flows is not None:
            copy: FlowRef = cython.cast(FlowRef, self.flows.place())
            copy[0] = flow[0]
            end_burst(cython.address(copy.row))
            if self.flows.is_full():
                self.flush_flows()
        return 0

    def is_watched(self, flow: FlowRef) -> cython.int:
        return self.is_watching and not (
            flow.is_copy or flow.is_reply or self.sampler.is_exempt(flow)
        )

    def choose(self, flow: FlowRef, now: i64, is_final: cython.bint) -> cython.int:
        if self.wants_snapshots and self.sampler.review(flow, now, is_final):
            self.chosen[self.chosen_count] = flow
            self.chosen_count += 1
            if self.chosen_count == cython.sizeof(self.chosen) // cython.sizeof(FlowRef):
                self.take_snapshots(now)
        return 0

    def time_handshake(self, flow: FlowRef, now: i64) -> cython.int:
        if self.wants_handshakes and not flow.is_timed and flow.row.syn_ack_rtt != NONE:
            flow.is_timed = True
            copy: FlowRef = cython.cast(FlowRef, self.handshakes.place())
            copy[0] = flow[0]
            copy.credit.time = now
            if self.handshakes.is_full():
                self.flush_observations(now)
        return 0

    def flush_flows(self) -> cython.int:
        if self.on_flows is not None and self.flows.count:
            self.on_flows(self.flows.take())
        return 0

    def flush_observations(self, now: i64) -> cython.int:
        self.on_observations(self.snapshots.take(), self.handshakes.take(), now)
        return 0
