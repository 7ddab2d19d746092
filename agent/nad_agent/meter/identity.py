"""The text that names a flow: its addresses, its Flow ID and its Community ID."""

from binascii import b2a_base64
from hashlib import sha1
from socket import AF_INET, AF_INET6, inet_ntop

import cython
import numpy as np
from cython.cimports.nad_agent._c import memory_of, u8, u16
from cython.cimports.nad_agent.meter._flow import FlowArray
from cython.cimports.nad_agent.meter._packet import EndpointsRef
from cython.cimports.nad_agent.meter._wire import ICMP, ICMPV6, SCTP, TCP, UDP

from nad_agent.meter.outbox import FLOW
from nad_agent.meter.records import Records, packed

# The message types that the Community ID specification treats as two ends of one flow.
_ICMP_PAIRS = {
    ICMP: ((8, 0), (13, 14), (15, 16), (10, 9), (17, 18)),
    ICMPV6: ((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)),
}
_COUNTERPARTS = {
    (protocol, one): other
    for protocol, pairs in _ICMP_PAIRS.items()
    for pair in pairs
    for one, other in (pair, pair[::-1])
}


def identities(flows: Records) -> list[tuple[str, str, str, str]]:
    """For each flow: Flow ID, source, destination and Community ID."""
    flows = np.ascontiguousarray(flows, FLOW)
    structs: FlowArray = cython.cast(FlowArray, memory_of(flows))
    sources: list[bytes] = packed(flows["ends"]["source"]).tolist()
    destinations: list[bytes] = packed(flows["ends"]["destination"]).tolist()
    names = []
    number: cython.Py_ssize_t
    for number in range(len(flows)):
        ends: EndpointsRef = cython.address(structs[number].ends)
        source: bytes = sources[number]
        destination: bytes = destinations[number]
        family = AF_INET6
        if ends.version == 4:
            family, source, destination = AF_INET, source[12:], destination[12:]
        one, other = inet_ntop(family, source), inet_ntop(family, destination)
        flow_id = f"{one}-{other}-{ends.source_port}-{ends.destination_port}-{ends.protocol}"
        names.append((flow_id, one, other, _community_id(source, destination, ends)))
    return names


@cython.cfunc
def _community_id(source: bytes, destination: bytes, ends: EndpointsRef) -> str:
    protocol: u8 = ends.protocol
    one: u16 = ends.source_port
    other: u16 = ends.destination_port
    is_one_way: cython.bint = False
    if protocol in (ICMP, ICMPV6):
        is_one_way = (protocol, ends.icmp_type) not in _COUNTERPARTS
        one = ends.icmp_type
        other = _COUNTERPARTS.get((protocol, ends.icmp_type), ends.icmp_code)
    if not is_one_way and (source > destination or (source == destination and one > other)):
        source, destination, one, other = destination, source, other, one
    tail = bytes((protocol, 0, one >> 8, one & 0xFF, other >> 8, other & 0xFF))
    if protocol not in (TCP, UDP, SCTP, ICMP, ICMPV6):
        tail = tail[:2]
    digest = sha1(b"".join((b"\0\0", source, destination, tail)), usedforsecurity=False).digest()
    return "1:" + b2a_base64(digest, newline=False).decode()
