from nad_agent._c cimport Bytes, i64
from nad_agent.decode._hello cimport CryptoFrameRef, InitialRef

cdef bint read_initial(Bytes data, i64 at, i64 end, InitialRef initial) except -1 nogil
cdef bint next_crypto_frame(Bytes frames, CryptoFrameRef frame) except -1 nogil
