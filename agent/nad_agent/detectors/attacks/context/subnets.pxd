cimport cython
from nad_agent._c cimport i64
from nad_agent.detectors.attacks.context._context cimport LoadRef, SubnetArray, SubnetRef
from nad_agent.flows._flow cimport CountsRef, FlowRef
from nad_agent.tables._keys cimport Key, KeyRef
from nad_agent.tables.slots cimport Index, Queues

@cython.final
cdef class Subnets:
    cdef Index index
    cdef Queues order
    cdef SubnetArray subnets
    cdef object array
    cdef SubnetRef held
    cdef Key held_key

    cdef bint count(self, FlowRef flow, KeyRef channel, CountsRef increment, i64 period) noexcept nogil
    cdef void describe(self, FlowRef flow, KeyRef channel, LoadRef load) noexcept nogil
    cdef void hold(self, FlowRef flow, KeyRef channel) noexcept nogil
