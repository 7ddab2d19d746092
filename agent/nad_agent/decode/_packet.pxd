# What decoding gives.

from nad_agent._c cimport i64, u8, u16, u32, u64
from nad_agent.tables._keys cimport Address, Key, in_network, make_key

cdef enum:  # what became of a frame
    METERED
    NOT_IP
    UNKNOWN_LINK
    ENCRYPTED
    TRUNCATED
    MALFORMED
    TOO_DEEP
    ORPHAN_FRAGMENT
    TUNNEL_FRAGMENT
    DUPLICATE

cdef inline dict skip_reasons():
    """The name under which the summary counts each outcome."""
    return {
        NOT_IP: "not_ip",
        UNKNOWN_LINK: "unknown_link_type",
        ENCRYPTED: "encrypted_wifi",
        TRUNCATED: "truncated_header",
        MALFORMED: "malformed_header",
        TOO_DEEP: "nested_too_deep",
        ORPHAN_FRAGMENT: "orphan_fragment",
        TUNNEL_FRAGMENT: "tunnel_fragment",
        DUPLICATE: "duplicate",
    }

ctypedef i64[16] Outcomes

cdef enum:  # a packet's part in its datagram
    WHOLE
    FIRST_FRAGMENT
    LATER_FRAGMENT

cdef struct Endpoints:
    Address source, destination
    u32 vlans  # outer id << 12 | inner id
    u32 vni  # the VXLAN or GENEVE network id; else 0
    u16 source_port, destination_port
    u8 protocol, version, icmp_type, icmp_code
    u32 interface
    u32 headless  # later fragments whose first, with the ports, is unknown

ctypedef Endpoints* EndpointsRef

cdef struct Packet:
    i64 time
    Endpoints ends
    Key tunnel_datagram  # set with `splits_tunnel`
    u32 payload, header, sequence, acknowledgement, identification
    u16 window
    u16 fragment_offset
    u8 flags, part
    u8 splits_tunnel  # it came in the first fragment of a tunnel's datagram
    u8 wrapped  # in more than VLAN tags, where tcpdump's `host` does not look
    i64 ethernet_at, ip_at, transport_at  # offsets in the frame; `ethernet_at` is -1 if none
    i64 source_mac_at  # -1 if none; cooked and 802.11 headers give it too
    i64 arp_at  # 0 unless the frame is ARP, which is NOT_IP

ctypedef Packet* PacketRef

cdef struct Cursor:  # offsets in the batch
    i64 start, at, end
    i64 wire_end  # where the frame would end had it been captured whole
    u32 layer  # EtherType of what lies at `at`

ctypedef Cursor* CursorRef

cdef inline Key datagram_key(PacketRef packet) noexcept nogil:
    cdef u64 rest = <u64>packet.identification << 32 | packet.ends.vlans << 8
    if packet.ends.version == 4:  # IPv6 fragments may each name another protocol (RFC 8200, 4.5)
        rest |= packet.ends.protocol
    return make_key(in_network(packet.ends.source, packet.ends.vni), packet.ends.destination, rest)
