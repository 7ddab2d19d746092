# Counts distinct values in 64 bytes, by linear counting (Whang et al., 1990): within about 5% up to 500.

from libc.math cimport log

from nad_agent._c cimport i64, u32, u64
from nad_agent.tables._ageing cimport roll

cdef extern from * nogil:
    int count_bits "__builtin_popcountll"(u64 word)

cdef struct Members:  # of the current period and the one before
    u64[4] current
    u64[4] previous

ctypedef Members* MembersRef

cdef inline void add_member(MembersRef members, u64 value) noexcept nogil:
    cdef u64 bit = (value ^ value >> 32) * 0x9E3779B97F4A7C15ULL
    bit = (bit ^ bit >> 29) * 0xBF58476D1CE4E5B9ULL >> 56
    members.current[bit >> 6] |= <u64>1 << (bit & 63)

cdef inline void roll_members(MembersRef members, i64 periods) noexcept nogil:
    roll(members.current, members.previous, sizeof(members.current), periods)

cdef inline u32 bits_set(MembersRef members) noexcept nogil:
    """No more than the number of members, and quicker to get."""
    cdef int word, bits = 0
    for word in range(4):
        bits += count_bits(members.current[word] | members.previous[word])
    return bits

cdef inline u32 count_members(MembersRef members) noexcept nogil:
    return <u32>(0.5 - 256 * log(1 - min(bits_set(members), 255) / 256.0))
