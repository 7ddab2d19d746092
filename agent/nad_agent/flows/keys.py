"""Which flow a packet belongs to, and which way it goes, and how it is framed."""

import cython
from cython.cimports.nad_agent._c import Bytes, FrameRef, i64, le16, u32, u64
from cython.cimports.nad_agent.decode._link import read_mac
from cython.cimports.nad_agent.decode._packet import LATER_FRAGMENT, EndpointsRef, PacketRef
from cython.cimports.nad_agent.decode._wire import (
    ACK,
    FRAGMENT,
    ICMP,
    ICMPV6,
    LINK_PPI,
    LINK_RADIOTAP,
    SYN,
)
from cython.cimports.nad_agent.flows._flow import EndRef, FlowRef, end_of, reverse
from cython.cimports.nad_agent.tables._keys import Key, in_network, make_key, same_address


def flow_key(ends: EndpointsRef) -> Key:
    """The same for both directions."""
    one: u64 = ends.source_port
    other: u64 = ends.destination_port
    protocol: u64 = ends.protocol
    if ends.headless:  # no other packet has both this protocol and ports
        protocol = FRAGMENT
        one = other = 0x100 | ends.protocol
    elif ends.protocol in (ICMP, ICMPV6):
        one = other = _request_type(ends) << 8 | ends.icmp_code
    rest: u64 = cython.cast(u64, ends.vlans) << 40 | protocol << 32
    is_ascending: cython.bint = one <= other
    if ends.source.low != ends.destination.low:
        is_ascending = ends.source.low < ends.destination.low
    elif ends.source.high != ends.destination.high:
        is_ascending = ends.source.high < ends.destination.high
    if is_ascending:
        return make_key(
            in_network(ends.source, ends.vni), ends.destination, rest | one << 16 | other
        )
    return make_key(in_network(ends.destination, ends.vni), ends.source, rest | other << 16 | one)


def orient(flow: FlowRef, packet: PacketRef) -> cython.void:
    """The first sender is the source, unless it sent a SYN/ACK, as only a server does."""
    flow.ends = packet.ends
    if packet.flags & (SYN | ACK) == SYN | ACK:
        flow.began_backward = True
        reverse(cython.address(flow.ends))


def goes_backward(flow: FlowRef, ends: EndpointsRef) -> cython.bint:
    if ends.source_port != flow.ends.source_port or not same_address(ends.source, flow.ends.source):
        return True
    # A host that pings itself has only the message type to tell its two ends apart.
    return ends.icmp_type != flow.ends.icmp_type and same_address(ends.source, ends.destination)


def locate(
    flow: FlowRef, is_backward: cython.bint, data: Bytes, frame: FrameRef, packet: PacketRef
) -> cython.int:
    """Note how an end's packets are framed, for alerts to name the device and build a filter."""
    end: EndRef = end_of(flow, is_backward)
    peer: EndRef = end_of(flow, not is_backward)
    if packet.wrapped:
        # A filter's `link[0]` is the first byte after a radio header.
        has_radio: cython.bint = frame.link in (LINK_RADIOTAP, LINK_PPI)
        link_at: i64 = le16(data, frame.offset + 2) if has_radio else 0
        end.ip_at, end.transport_at = packet.ip_at - link_at, packet.transport_at - link_at
    if packet.source_mac_at >= 0:
        end.mac = read_mac(data, frame.offset + packet.source_mac_at)
    if packet.ethernet_at >= 0 and not peer.sent:
        peer.mac = read_mac(data, frame.offset + packet.ethernet_at)
    return 0


def is_icmp_error(packet: PacketRef) -> cython.bint:
    """Destination unreachable or time exceeded."""
    if packet.part == LATER_FRAGMENT:
        return False
    if packet.ends.protocol == ICMP:
        return packet.ends.icmp_type in (3, 11)
    return packet.ends.protocol == ICMPV6 and packet.ends.icmp_type in (1, 3)


def has_expired(error: PacketRef) -> cython.bint:
    """Whether an ICMP error says that the hop limit ran out on the way, as for a traceroute."""
    time_exceeded: u32 = 11 if error.ends.protocol == ICMP else 3
    return error.ends.icmp_type == time_exceeded and error.ends.icmp_code == 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _request_type(ends: EndpointsRef) -> u32:
    """A reply shares the flow of its request."""
    kind: u32 = ends.icmp_type
    if ends.protocol == ICMPV6:  # echo, router and neighbour solicitation, node information
        return kind - 1 if kind in (129, 134, 136, 140) else kind
    if kind == 0:  # echo
        return 8
    return kind - 1 if kind in (14, 16, 18) else kind  # timestamp, information, address mask
