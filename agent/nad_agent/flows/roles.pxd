from nad_agent.flows._flow cimport FlowRef

cdef bint should_turn(FlowRef flow) noexcept nogil
cdef void turn(FlowRef flow) noexcept nogil
