"""Reads DHCP (RFC 2131 and 2132) and DHCPv6 (RFC 8415) as a client or a server does.

`at` follows the UDP header, and the record's `address` holds the packet's source.
"""

import cython
from cython.cimports.nad_agent._c import Bytes, be16, be32, i64, memcpy, memset, u64
from cython.cimports.nad_agent.decode import _link as link
from cython.cimports.nad_agent.decode._link import LinkRecordRef, add_setting, copy_ipv4, copy_ipv6
from cython.cimports.nad_agent.tables._keys import hash_byte

_SHORTEST_URL = cython.declare(cython.int, len("http://a"))


class DhcpDecoder:
    def __init__(self) -> None:
        self.value = bytearray(1 << 16)  # the option at hand, which is shorter than its datagram

    def read(self, data: Bytes, at: i64, end: i64, record: LinkRecordRef) -> cython.int:
        if at + 240 > end or be16(data, at + 1) != 0x0106 or be32(data, at + 236) != 0x63825363:
            return link.NO_MESSAGE
        record.mac = link.read_mac(data, at + 28)
        record.is_relayed = be32(data, at + 24) != 0
        self.start, self.end, self.overload = at, end, 0
        self.overload = self.value[0] if self.join(data, 52) else 0
        message_type: cython.int = self.value[0] if self.join(data, 53) else 0
        self.read_name(data, record)
        if data[at] == 1 and message_type in (1, 3):  # Discover, Request
            record.client = _hash(self.value, 0, self.join(data, 61))
            if self.join(data, 50) >= 4:
                copy_ipv4(self.value, 0, record.address)
            memset(record.peer, 0, 16)
            if message_type == 3 and self.join(data, 54) >= 4:
                copy_ipv4(self.value, 0, record.peer)
            return link.LEASE_REQUEST
        if data[at] != 2 or message_type not in (2, 5):  # Offer, Ack
            return link.NO_MESSAGE
        memcpy(record.peer, record.address, 16)
        copy_ipv4(data, at + 16, record.address)
        has_address: cython.bint = be32(data, at + 16) != 0
        self.read_settings(data, record)
        if has_address:
            mask: u64 = be32(self.value, 0) if self.join(data, 1) >= 4 else 0xFFFFFFFF
            bits: cython.int = 0
            while mask << bits >> 31 & 1:
                bits += 1
            add_setting(record, link.NETWORK, data, at + 16, bits, False)
        elif (
            message_type == 2 or not record.settings[0].kind
        ):  # a boot server's, and not an Inform's
            return link.NO_MESSAGE
        if self.join(data, 54) >= 4:
            add_setting(record, link.SERVER, self.value, 0, 32, False)
        return link.LEASE if message_type == 5 and has_address else link.LEASE_OFFER

    def join(self, data: Bytes, code: cython.int) -> cython.int:
        """Puts all parts of an option into `value`, and gives their size (RFC 3396)."""
        size: cython.int = self.append(data, self.start + 240, self.end, code, 0)
        if self.overload & 1:  # the field `file` holds options too
            size = self.append(data, self.start + 108, self.start + 236, code, size)
        if self.overload & 2:  # and so does `sname`
            size = self.append(data, self.start + 44, self.start + 108, code, size)
        return size

    def append(
        self, data: Bytes, at: i64, end: i64, code: cython.int, size: cython.int
    ) -> cython.int:
        place: i64
        while at + 2 <= end and data[at] != 255:
            following: i64 = at + 2 + data[at + 1] if data[at] else at + 1  # padding has no length
            if data[at] == code and following <= end:
                for place in range(at + 2, min(following, at + 2 + len(self.value) - size)):
                    self.value[size] = data[place]
                    size += 1
            at = following
        return size

    def read_settings(self, data: Bytes, record: LinkRecordRef) -> cython.int:
        """A client that takes classless routes ignores option 3, but not all take them."""
        at: cython.int
        code: cython.int
        for at in range(0, self.join(data, 3) - 3, 4):
            add_setting(record, link.ROUTER, self.value, at, 32, False)
        for at in range(0, self.join(data, 6) - 3, 4):
            add_setting(record, link.RESOLVER, self.value, at, 32, False)
        for at in range(4, self.join(data, 33) - 3, 8):  # static routes
            add_setting(record, link.ROUTER, self.value, at, 32, False)
        for code in range(121, 250, 128):  # classless routes (RFC 3442), and Microsoft's 249
            size: cython.int = self.join(data, code)
            at = 0
            while at < size and self.value[at] <= 32:
                router_at: cython.int = at + 1 + (self.value[at] + 7) // 8
                if router_at + 4 > size:
                    break
                if be32(self.value, router_at):
                    add_setting(record, link.ROUTER, self.value, router_at, 32, False)
                else:
                    add_setting(record, link.ROUTE, self.value, at + 1, self.value[at], False)
                at = router_at + 4
        size = self.join(data, 252)
        if size >= _SHORTEST_URL:  # a bare newline says that there is no proxy
            hashed: u64 = _hash(self.value, 0, size - (self.value[size - 1] == 0))
            for at in range(4):
                self.value[at] = hashed >> 8 * at & 0xFF
            add_setting(record, link.PROXY, self.value, 0, 32, False)
        return 0

    def read_name(self, data: Bytes, record: LinkRecordRef) -> cython.int:
        at: cython.int = 0
        size: cython.int = self.join(data, 12)
        if not size:  # the client's FQDN (RFC 4702)
            at, size = 3, self.join(data, 81) - 3
            if (
                size > 0 and self.value[0] & 4
            ):  # in DNS's own format, whose first label is the host's
                at, size = 4, min(self.value[3], size - 1)
        place: cython.int
        for place in range(min(size, 63)):
            record.name[place] = self.value[at + place]
        return 0


def read_dhcpv6(data: Bytes, at: i64, end: i64, record: LinkRecordRef) -> cython.int:
    message_type: cython.int = data[at] if at < end else 0
    if message_type not in (1, 2, 3, 7):  # Solicit, Advertise, Request, Reply
        return link.NO_MESSAGE
    is_request: cython.bint = message_type in (1, 3)
    record.mac = record.sender if is_request else record.receiver
    memcpy(record.peer, record.address, 16)
    if is_request:
        memset(record.peer, 0, 16)
    else:
        memset(record.address, 0, 16)
    place: i64
    at += 4
    while at + 4 <= end and at + 4 + be16(data, at + 2) <= end:
        option: cython.int = be16(data, at)
        size: i64 = be16(data, at + 2)
        at += 4
        if option == 1 and is_request:
            record.client = _hash(data, at, size)
        elif option == 3 and size >= 12:  # the options within an IA_NA are read next
            size = 12
        elif option == 5 and size >= 24 and not is_request and be32(data, at + 20):
            copy_ipv6(data, at, record.address)
            add_setting(record, link.NETWORK, data, at, 64, False)
        elif option == 23 and not is_request:  # RFC 3646
            for place in range(at, at + size - 15, 16):
                add_setting(record, link.RESOLVER, data, place, 128, False)
        at += size
    if is_request:
        return link.LEASE_REQUEST
    return link.LEASE_OFFER if record.settings[0].kind else link.NO_MESSAGE


@cython.cfunc
@cython.nogil
def _hash(data: Bytes, at: i64, size: i64) -> u64:
    state: u64 = size
    place: i64
    for place in range(at, at + size):
        state = hash_byte(state, data[place])
    return state
