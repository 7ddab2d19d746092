"""The stream of ICMP echo requests and replies (RFC 792, RFC 4443). Only headers are read."""

import cython
from cython.cimports.nad_agent._c import Bytes, be32
from cython.cimports.nad_agent.decode._packet import FIRST_FRAGMENT, LATER_FRAGMENT, PacketRef
from cython.cimports.nad_agent.decode._wire import ICMP, ICMPV6
from cython.cimports.nad_agent.flows._flow import NON_TCP_PACKETS, PacketInFlowRef
from cython.cimports.nad_agent.flows.reader import Reader
from cython.cimports.nad_agent.streams._exchange import Echo, EchoRef, fill_envelope, sample_echo

from nad_agent.flows.outbox import record_type
from nad_agent.flows.streams import Stream


@cython.final
@cython.cclass
class EchoReader(Reader):
    def __init__(self, stream: Stream, max_flows: int) -> None:
        super().__init__(stream, max_flows)
        self.interests = NON_TCP_PACKETS

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def on_packet(self, data: Bytes, placed: PacketInFlowRef) -> cython.int:
        packet: PacketRef = placed.packet
        if packet.ends.protocol not in (ICMP, ICMPV6) or packet.part == LATER_FRAGMENT:
            return 0
        request: cython.int = 8 if packet.ends.protocol == ICMP else 128
        reply: cython.int = 0 if packet.ends.protocol == ICMP else 129
        is_echo: cython.bint = packet.ends.icmp_type in (request, reply)
        if is_echo and packet.transport_at + 8 <= placed.frame.captured:
            echo: EchoRef = cython.cast(EchoRef, self.outbox.place())
            fill_envelope(cython.address(echo.envelope), placed, packet.ends.icmp_type == reply)
            echo.number = be32(data, placed.frame.offset + packet.transport_at + 4)
            echo.is_fragment = packet.part == FIRST_FRAGMENT
        return 0


ECHO = record_type(sample_echo(), cython.sizeof(Echo))
ECHOES = Stream("echoes", ECHO, 4096, EchoReader)
