"""The stream of TCP handshakes: one record for each timed connection."""

import cython
import numpy as np
from cython.cimports.nad_agent._c import NONE, SECOND, i64
from cython.cimports.nad_agent.flows._flow import REVIEWS, FlowRef
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.streams._handshake import Handshake, HandshakeRef
from cython.cimports.nad_agent.tables._keys import store_address

from nad_agent.flows.outbox import FLOW
from nad_agent.flows.streams import Stream

HANDSHAKE_AGE = cython.declare(i64, 4 * SECOND)  # slow handshakes have finished by then
UNTIMED = cython.declare(cython.double, np.nan)

HANDSHAKE = np.dtype(
    [("time", "i8"), ("client", "V16")]
    + [(name, "f4") for name in ("syn_ack", "ack", "bytes_up", "bytes_down")]
    + [("port", "u2"), ("server", "V16"), ("", "V6")]
    + [(name, FLOW[name]) for name in ("ends", "source", "destination")]
)
assert HANDSHAKE.itemsize == cython.sizeof(Handshake)


@cython.final
@cython.cclass
class HandshakeReader(Reader):
    def __init__(self, stream: Stream, max_flows: int) -> None:
        super().__init__(stream, max_flows)
        self.interests = REVIEWS

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_review(self, flow: FlowRef, now: i64, is_final: cython.bint) -> cython.int:
        is_due: cython.bint = is_final or now - flow.began >= HANDSHAKE_AGE
        if flow.is_timed or flow.row.syn_ack_rtt == NONE or not is_due:
            return 0
        flow.is_timed = True
        record: HandshakeRef = cython.cast(HandshakeRef, self.outbox.place())
        record.time, record.port = now, flow.ends.destination_port
        store_address(flow.ends.source, record.client)
        store_address(flow.ends.destination, record.server)
        record.syn_ack = flow.row.syn_ack_rtt
        record.ack = UNTIMED if flow.row.ack_rtt == NONE else flow.row.ack_rtt
        record.bytes_up = flow.row.forward.length.total
        record.bytes_down = flow.row.backward.length.total
        record.ends, record.source, record.destination = flow.ends, flow.source, flow.destination
        return 0


HANDSHAKES = Stream("handshakes", HANDSHAKE, 4096, HandshakeReader)
