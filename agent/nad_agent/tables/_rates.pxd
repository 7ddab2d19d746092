# The token bucket. It is one number: the time until which it is used up. Each use costs some time,
# and a bucket saves up to `savings` of it, so it allows bursts of `savings / cost`.

from nad_agent._c cimport i64, u32

cdef struct Allowance:  # of one key in a `Limiter`
    i64 admitted, last
    i64 spent
    u32 shed  # since the last that passed

ctypedef Allowance* AllowanceArray

cdef inline bint has_token(i64 spent, i64 now, i64 savings) noexcept nogil:
    return spent < now + savings

cdef inline void spend(i64* spent, i64 now, i64 cost) noexcept nogil:
    spent[0] = max(spent[0], now) + cost

cdef inline bint take_token(i64* spent, i64 now, i64 cost, i64 savings) noexcept nogil:
    if not has_token(spent[0], now, savings):
        return False
    spend(spent, now, cost)
    return True
