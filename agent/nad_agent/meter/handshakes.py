"""The stream of TCP handshakes: each timed connection's flow, once, dated by `counted.time`."""

import cython
from cython.cimports.nad_agent._c import SECOND, i64
from cython.cimports.nad_agent.meter._flow import NONE, REVIEWS, FlowRef
from cython.cimports.nad_agent.meter.reader import Reader

from nad_agent.meter.outbox import FLOW
from nad_agent.meter.streams import Stream

HANDSHAKE_AGE = cython.declare(i64, 4 * SECOND)  # slow handshakes have finished by then


@cython.final
@cython.cclass
class HandshakeReader(Reader):
    def __init__(self, stream: Stream, max_flows: int) -> None:
        super().__init__(stream, max_flows)
        self.interests = REVIEWS

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def on_review(self, flow: FlowRef, now: i64, is_final: cython.bint) -> cython.int:
        is_due: cython.bint = is_final or now - flow.began >= HANDSHAKE_AGE
        if is_due and not flow.is_timed and flow.row.syn_ack_rtt != NONE:
            flow.is_timed = True
            copy: FlowRef = cython.cast(FlowRef, self.outbox.place())
            copy[0] = flow[0]
            copy.counted.time = now
        return 0


HANDSHAKES = Stream("handshakes", FLOW, 4096, HandshakeReader)
