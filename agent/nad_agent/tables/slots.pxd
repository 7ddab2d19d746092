cimport cython
from nad_agent._c cimport IntArray, i64, u32, u64
from nad_agent.tables._keys cimport KeyRef
from nad_agent.tables._slots cimport LinkArray, NodeArray

@cython.final
cdef class Index:
    cdef readonly int capacity, size
    cdef int unused, free, turn
    cdef int room  # keys that the buckets in use are enough for
    cdef u32 shift
    cdef u64[11] secret
    cdef u32[8] warmed  # the hash of each lane's latest key
    cdef NodeArray nodes
    cdef IntArray buckets
    cdef tuple arrays

    cdef void spread(self, int room) noexcept nogil
    cdef inline void link(self, int slot) noexcept nogil
    cdef u32 hash(self, KeyRef key) noexcept nogil
    cdef inline u32 bucket(self, int slot) noexcept nogil
    cdef int find(self, KeyRef key) noexcept nogil
    cdef int find_hashed(self, KeyRef key, u32 hashed) noexcept nogil
    cdef u32 warm_bucket(self, KeyRef key) noexcept nogil
    cdef int warm_node(self, u32 hashed) noexcept nogil
    cdef int warm(self, KeyRef key, int lane) noexcept nogil
    cdef int warm_removals(self, LinkArray links, int slot) noexcept nogil
    cdef int add(self, KeyRef key) noexcept nogil
    cdef int recycle(self, KeyRef key) noexcept nogil
    cdef void remove(self, int slot) noexcept nogil

@cython.final
cdef class Queues:
    cdef LinkArray links
    cdef int[16] heads, tails, sizes
    cdef object array

    cdef void append(self, int queue, int slot) noexcept nogil
    cdef void remove(self, int slot) noexcept nogil
    cdef int queue_of(self, int slot) noexcept nogil
