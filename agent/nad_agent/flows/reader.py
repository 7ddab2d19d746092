"""The compiled half of a stream, which turns packets or reviewed flows into its records."""

from typing import Any

import cython
from cython.cimports.nad_agent._c import Bytes, FrameRef, i64, u32
from cython.cimports.nad_agent.decode._packet import PacketRef
from cython.cimports.nad_agent.flows._flow import CountsRef, FlowRef, PacketInFlowRef
from cython.cimports.nad_agent.flows.outbox import Outbox

from nad_agent.flows.records import Records
from nad_agent.flows.streams import Stream


class Reader:
    """A subclass sets `interests`, and overrides the hooks that those call.

    One call may place up to `SPARE_RECORDS` in the outbox, each dated `now`. Copies of a packet,
    and the sensor's own traffic, are not shown. The hooks run without the GIL, while the detectors
    may be reading an earlier batch, so all that those need must be in the batch.
    """

    def __init__(self, stream: Stream, max_flows: int) -> None:
        self.stream_name = stream.name
        self.outbox = Outbox(stream.record_type, stream.capacity)
        self.interests = 0

    def configure(self, options: Any) -> None:  # noqa: ANN401
        """Take the stream's options, at the start and at each reload."""

    def add_counts(self, summary: Any) -> None:  # noqa: ANN401
        """Note what it has done and shed in the sensor's `Summary`."""

    def end_batch(self) -> dict[str, Records]:
        """Its part of the batch, by stream. It must not change any of that later."""
        return {self.stream_name: self.outbox.take()}

    def finish(self) -> None:
        """The last reviews follow."""

    def on_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        return 0

    def on_arp(self, data: Bytes, frame: FrameRef, packet: PacketRef, now: i64) -> cython.int:
        return 0

    def on_review(self, flow: FlowRef, now: i64, is_final: cython.bint) -> cython.int:
        return 0

    def warm(self, flow: FlowRef) -> cython.void:
        """Fetch ahead for an increment that comes soon."""

    def before_turn(self, flow: FlowRef) -> cython.void:
        """The flow's other end is about to become its first sender, and it counts as new."""

    def on_increment(
        self, flow: FlowRef, counts: CountsRef, new_facts: u32, now: i64, is_final: cython.bint
    ) -> cython.bint:
        """It may hold the flow until `after_reviews`. True if it can hold no more."""
        return False

    def after_reviews(self, now: i64, activity_count: i64) -> cython.bint:
        """Place what it held back. True if the outbox is full, and it must be called again."""
        return False
