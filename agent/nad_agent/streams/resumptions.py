"""The stream of resumptions: a flow's source sends data again, after a pause.

They show the rhythm inside a connection that stays open, which a flow's counts hide.
"""

import cython
from cython.cimports.nad_agent._c import SECOND, Bytes, i64, memory_of, u32
from cython.cimports.nad_agent.decode._wire import TCP
from cython.cimports.nad_agent.flows._flow import DATA_PACKETS, PacketInFlowRef
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.streams._resumption import (
    Exchange,
    ExchangeArray,
    ExchangeRef,
    Resumption,
    ResumptionRef,
    sample_resumption,
)

from nad_agent.flows.outbox import record_type
from nad_agent.flows.streams import Stream
from nad_agent.tables.memory import zeroed_table

LEAST_PAUSE = cython.declare(i64, 2 * SECOND)
LONGEST_PROMPT = cython.declare(u32, 200)  # bytes
MOST_BYTES = cython.declare(u32, 1 << 30)


@cython.final
@cython.cclass
class ResumptionReader(Reader):
    array: object
    exchanges: ExchangeArray

    def __init__(self, stream: Stream, max_flows: int) -> None:
        super().__init__(stream, max_flows)
        self.interests = DATA_PACKETS
        self.array = zeroed_table(max_flows * cython.sizeof(Exchange), is_sparse=True)
        self.exchanges = cython.cast(ExchangeArray, memory_of(self.array))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        payload: u32 = placed.packet.payload
        # A TCP keep-alive may carry one byte (RFC 9293, 3.8.4).
        if payload == 1 and placed.packet.ends.protocol == TCP:
            return 0
        exchange: ExchangeRef = cython.address(self.exchanges[placed.slot])
        if placed.is_backward:
            exchange.bytes_in = min(exchange.bytes_in + payload, MOST_BYTES)
            exchange.last_received = placed.packet.time
            return 0
        if exchange.last_sent < placed.flow.began:  # it is an earlier flow's
            exchange.bytes_out = exchange.bytes_in = 0
        elif placed.packet.time - exchange.last_sent >= LEAST_PAUSE and not placed.flow.is_reply:
            resumption: ResumptionRef = cython.cast(ResumptionRef, self.outbox.place())
            resumption.time, resumption.ends = placed.now, placed.flow.ends
            resumption.payload = payload
            resumption.former_bytes_out = exchange.bytes_out
            resumption.former_bytes_in = exchange.bytes_in
            resumption.is_prompted = (
                placed.packet.time - exchange.last_received < LEAST_PAUSE // 2
                and exchange.bytes_in <= LONGEST_PROMPT
            )
            exchange.bytes_out = exchange.bytes_in = 0
        exchange.last_sent = placed.packet.time
        exchange.bytes_out = min(exchange.bytes_out + payload, MOST_BYTES)
        return 0


RESUMPTION = record_type(sample_resumption(), cython.sizeof(Resumption))
RESUMPTIONS = Stream("resumptions", RESUMPTION, 4096, ResumptionReader)
