cimport cython
from nad_agent._c cimport i64, u32, u64
from nad_agent.meter._flow cimport CountsRef, FlowRef, Load, LoadRef
from nad_agent.meter._packet cimport Key, KeyRef
from nad_agent.meter.members cimport Members
from nad_agent.meter.slots cimport Index, Queues

cdef struct Vote:  # Boyer and Moore's running majority
    u32 leader, lead

ctypedef Vote* VoteRef

cdef struct Subnet:
    Load current, previous
    Members hosts
    i64 period
    i64 spent  # as in `Scope`
    Vote protocol, service

ctypedef Subnet* SubnetRef
ctypedef Subnet* SubnetArray

@cython.final
cdef class Subnets:
    cdef Index index
    cdef Queues order
    cdef SubnetArray subnets
    cdef object array
    cdef SubnetRef held
    cdef Key held_key

    cdef bint count(self, FlowRef flow, KeyRef channel, CountsRef increment, i64 period) noexcept
    cdef void describe(self, FlowRef flow, KeyRef channel, LoadRef load) noexcept
    cdef void hold(self, FlowRef flow, KeyRef channel) noexcept
