"""Tells whether an address lies in some networks."""

from collections.abc import Collection
from ipaddress import IPv4Network, IPv6Network, collapse_addresses

import cython
import numpy as np
from cython.cimports.nad_agent._c import Bytes, WritableBytes, i64, memory_of, span
from cython.cimports.nad_agent.tables._keys import (
    Address,
    Octets,
    RangeArray,
    is_ipv4,
    load_address,
)
from numpy.typing import NDArray

from nad_agent.policy import Network
from nad_agent.tables.addresses import as_number


class AddressRanges:
    def __init__(self, networks: Collection[Network]) -> None:
        # Apart, since a short IPv6 prefix spans the addresses that stand for IPv4.
        ipv4 = [*collapse_addresses(n for n in networks if isinstance(n, IPv4Network))]
        ipv6 = [*collapse_addresses(n for n in networks if isinstance(n, IPv6Network))]
        disjoint: list[Network] = [*ipv4, *ipv6]
        ends = [end for each in disjoint for end in (each.network_address, each.broadcast_address)]
        self.array = np.array([divmod(as_number(end), 1 << 64) for end in ends], np.uint64)
        self.ranges = cython.cast(RangeArray, memory_of(self.array))
        self.ipv4_count, self.count = len(ipv4), len(disjoint)

    def __contains__(self, packed: Bytes) -> bool:
        return self.holds(load_address(cython.cast(Octets, span(packed, 0, 16))))

    def holds_each(self, addresses: NDArray[np.void]) -> NDArray[np.bool_]:
        """Of 16 bytes each."""
        packed: Bytes = addresses.tobytes()
        answers = np.empty(len(addresses), np.uint8)
        flags: WritableBytes = answers
        row: i64
        for row in range(len(flags)):
            flags[row] = self.holds(load_address(cython.cast(Octets, span(packed, 16 * row, 16))))
        return answers.view(np.bool_)

    def holds(self, address: Address) -> cython.bint:
        start: i64 = 0 if is_ipv4(address) else self.ipv4_count
        stop: i64 = self.ipv4_count if is_ipv4(address) else self.count
        while start < stop:
            middle: i64 = (start + stop) // 2
            if _is_before(address, self.ranges[middle].first):
                stop = middle
            elif _is_before(self.ranges[middle].last, address):
                start = middle + 1
            else:
                return True
        return False


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_before(one: Address, other: Address) -> cython.bint:
    return one.low < other.low if one.high == other.high else one.high < other.high
