from nad_agent._c cimport i64
from nad_agent.flows._flow cimport RowRef
from nad_agent.decode._packet cimport PacketRef

cdef void begin_row(RowRef row, i64 time, i64 stamp) noexcept nogil
cdef void count_packet(RowRef row, PacketRef packet, bint is_backward) noexcept nogil
cdef void end_burst(RowRef row) noexcept nogil
