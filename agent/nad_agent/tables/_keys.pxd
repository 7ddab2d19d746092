# Addresses, the keys that are made of them, and hashes that are the same in every run.

from nad_agent._c cimport u8, u32, u64

cdef struct Address:  # 128 bits; IPv4 is mapped to ::ffff:a.b.c.d
    u64 high, low

cdef struct Range:
    Address first, last

cdef struct Key:  # of an `Index`
    Address one, other
    u64 rest

ctypedef Range* RangeArray
ctypedef Key* KeyRef
ctypedef u8* Octets

cdef inline Address no_address() noexcept nogil:
    cdef Address address
    address.high = address.low = 0
    return address

cdef inline bint is_ipv4(Address address) noexcept nogil:
    return address.high == 0 and address.low >> 32 == 0xFFFF

cdef inline bint same_address(Address one, Address other) noexcept nogil:
    return one.low == other.low and one.high == other.high

cdef inline Address in_network(Address address, u32 vni) noexcept nogil:
    """The address as part of a key, which differs between tenants that share it."""
    address.high ^= vni * 0x9E3779B97F4A7C15ULL  # spread, so as not to give a neighbouring prefix
    return address

cdef inline void store_address(Address address, Octets octets) noexcept nogil:
    cdef int place
    for place in range(8):
        octets[place] = address.high >> (56 - 8 * place) & 0xFF
        octets[8 + place] = address.low >> (56 - 8 * place) & 0xFF

cdef inline Address load_address(Octets octets) noexcept nogil:
    cdef Address address = no_address()
    cdef int place
    for place in range(8):
        address.high = address.high << 8 | octets[place]
        address.low = address.low << 8 | octets[8 + place]
    return address

cdef inline Key make_key(Address one, Address other, u64 rest) noexcept nogil:
    cdef Key key
    key.one, key.other, key.rest = one, other, rest
    return key

cdef inline u64 hash_byte(u64 state, u8 byte) noexcept nogil:
    """A step of FNV-1a."""
    return (state ^ byte) * 0x100000001B3ULL

cdef inline u64 mixed(u64 state) noexcept nogil:
    """SplitMix64's last steps, after which each bit depends on all."""
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9ULL
    state = (state ^ state >> 27) * 0x94D049BB133111EBULL
    return state ^ state >> 31
