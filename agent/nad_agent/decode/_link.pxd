# What is said on the local link.

from libc.string cimport memcmp
from nad_agent._c cimport Bytes, FrameRef, be16, be32, i64, memset, u8, u32, u64
from nad_agent.decode._packet cimport PacketRef
from nad_agent.tables._keys cimport Octets

cdef enum:  # sorts of message, as `Sort` in link_messages.py
    NO_MESSAGE
    QUESTION
    ANSWER
    ANNOUNCEMENT
    UNASKED_ANSWER
    ROUTER_ADVERTISEMENT
    LEASE_REQUEST
    LEASE_OFFER
    LEASE
    OWN_NAME
    CONVERSATION
    FORWARDING
    FAILOVER
    NAME_ANSWER
    FORGED_ANSWER

cdef enum:  # kinds of setting, as `Given` in link_messages.py
    ROUTER = 1
    RESOLVER
    NETWORK
    ROUTE
    SERVER
    PROXY

cdef enum:
    DHCP_PORT = 67
    DHCPV6_PORT = 547
    MAX_SETTINGS = 24

cdef struct Setting:
    u8[16] address
    u8 prefix_length, is_withdrawn, kind

ctypedef Setting* SettingRef

cdef struct LinkRecord:  # the fields of `LinkMessage`, in its order
    i64 time
    u32 sort, interface, vlans, vni
    u64 sender, mac, receiver, client, holder
    i64 holder_heard
    u8[16] address, peer
    u32 total, wrapped_at, port
    u8 is_ethernet, is_unicast, is_relayed
    u8[63] name
    Setting[24] settings

ctypedef LinkRecord* LinkRecordRef

cdef struct Holder:  # of an address
    u64 mac, passed_sorts  # one bit for each sort of message that was passed on since the news
    i64 heard, passed, news
    i64 calm  # from when on its repeats are kept
    u64 latest  # in the entry of a MAC address: the IPv4 address that it last spoke for
    bint is_unsent

ctypedef Holder* HolderArray
ctypedef i64* TimeArray

cdef inline i64 read_mac(Bytes data, i64 at) except -1 nogil:
    return <i64>be16(data, at) << 32 | be32(data, at + 2)

cdef inline i64 sender_of(Bytes data, FrameRef frame, PacketRef packet) except -1 nogil:
    return read_mac(data, frame.offset + packet.source_mac_at) if packet.source_mac_at >= 0 else 0

cdef inline bint is_group_mac(u64 mac) noexcept nogil:
    return mac >> 40 & 1

cdef inline int copy_ipv4(Bytes data, i64 at, Octets address) except -1 nogil:
    cdef int place
    address[10] = address[11] = 0xFF
    for place in range(4):
        address[12 + place] = data[at + place]
    return 0

cdef inline int copy_ipv6(Bytes data, i64 at, Octets address) except -1 nogil:
    cdef int place
    for place in range(16):
        address[place] = data[at + place]
    return 0

cdef inline int add_setting(LinkRecordRef record, u8 kind, Bytes data, i64 at, int bits, bint is_withdrawn) except -1 nogil:
    """The address or prefix at `at`, of the record's IP version."""
    cdef Setting setting
    cdef int place, start = 12 if record.port == DHCP_PORT else 0
    memset(&setting, 0, sizeof(Setting))
    if start:
        setting.address[10] = setting.address[11] = 0xFF
    setting.kind, setting.is_withdrawn = kind, is_withdrawn
    setting.prefix_length = min(8 * start + bits, 128)
    for place in range(start, (setting.prefix_length + 7) // 8):
        setting.address[place] = data[at + place - start]
    if setting.prefix_length % 8:
        setting.address[setting.prefix_length // 8] &= 0xFF00 >> setting.prefix_length % 8
    for place in range(MAX_SETTINGS):
        if not record.settings[place].kind or not memcmp(&record.settings[place], &setting, sizeof(Setting)):
            record.settings[place] = setting
            return 0
    # Padding must not hide a setting, so a list that is too long ends in a route to everywhere.
    memset(&record.settings[MAX_SETTINGS - 1], 0, sizeof(Setting))
    record.settings[MAX_SETTINGS - 1].kind = ROUTE
    return 0
