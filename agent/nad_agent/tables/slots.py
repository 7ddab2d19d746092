"""The two structures under every table: a hash index and queues, over a fixed number of slots.

Which slot a key gets never depends on the hash, so neither does any output. Most of a large
table's time is spent waiting for memory; the methods named `warm` let those waits overlap.
"""

import os

import cython
from cython.cimports.nad_agent._c import NONE, IntArray, memory_of, memset, prefetch, u32, u64
from cython.cimports.nad_agent.tables._cache import prefetch_all
from cython.cimports.nad_agent.tables._keys import KeyRef, same_address
from cython.cimports.nad_agent.tables._slots import LinkArray, Node, NodeArray, QueueLink

from nad_agent.tables.memory import zeroed_table

_FIRST_ROOM = cython.declare(cython.int, 256)


class Index:
    """Maps keys to slots. The hash is keyed at random, so that collisions cannot be chosen."""

    secret: list[int]
    warmed: list[int]

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.size = self.unused = self.turn = 0
        self.free: cython.int = NONE
        self.arrays = (
            zeroed_table(capacity * cython.sizeof(Node)),
            zeroed_table(cython.sizeof(cython.int) << _bucket_bits(capacity)),
        )
        self.nodes = cython.cast(NodeArray, memory_of(self.arrays[0]))
        self.buckets = cython.cast(IntArray, memory_of(self.arrays[1]))
        self.secret = [int.from_bytes(os.urandom(8)) for _ in range(11)]
        self.spread(min(capacity, _FIRST_ROOM))

    def spread(self, room: cython.int) -> cython.void:
        """Use enough buckets for this many keys. Fewer buckets stay in the processor's cache."""
        self.room, self.shift = room, 32 - _bucket_bits(room)
        memset(self.buckets, 0xFF, cython.sizeof(cython.int) << _bucket_bits(room))  # all NONE
        slot: cython.int
        for slot in range(self.unused):  # none is free, or no more room would be needed
            self.link(slot)

    def link(self, slot: cython.int) -> cython.void:
        bucket: u32 = self.bucket(slot)
        self.nodes[slot].following = self.buckets[bucket]
        self.buckets[bucket] = slot

    def hash(self, key: KeyRef) -> u32:
        # Thorup's pair-multiply-shift is universal. The last mix evens out runs of addresses.
        total: u64 = (
            self.secret[10]
            + _pair(key.one.high, self.secret[0], self.secret[1])
            + _pair(key.one.low, self.secret[2], self.secret[3])
            + _pair(key.other.high, self.secret[4], self.secret[5])
            + _pair(key.other.low, self.secret[6], self.secret[7])
            + _pair(key.rest, self.secret[8], self.secret[9])
        )
        return (total ^ total >> 32) * (self.secret[10] | 1) >> 32

    def bucket(self, slot: cython.int) -> u32:
        return self.nodes[slot].hashed >> self.shift

    def find(self, key: KeyRef) -> cython.int:
        return self.find_hashed(key, self.hash(key))

    def find_hashed(self, key: KeyRef, hashed: u32) -> cython.int:
        slot: cython.int = self.buckets[hashed >> self.shift]
        while slot != NONE:
            held: KeyRef = cython.address(self.nodes[slot].key)
            if (
                held.rest == key.rest
                and same_address(held.one, key.one)
                and same_address(held.other, key.other)
            ):
                break
            slot = self.nodes[slot].following
        return slot

    def warm_bucket(self, key: KeyRef) -> u32:
        """Fetch ahead for the first step of a look-up. Returns the key's hash."""
        hashed: u32 = self.hash(key)
        prefetch(cython.address(self.buckets[hashed >> self.shift]))
        return hashed

    def warm_node(self, hashed: u32) -> cython.int:
        """Fetch ahead for its second step. Returns the likeliest slot, or NONE."""
        slot: cython.int = self.buckets[hashed >> self.shift]
        if slot != NONE:
            prefetch_all(cython.address(self.nodes[slot]), cython.sizeof(Node))
        return slot

    def warm(self, key: KeyRef, lane: cython.int) -> cython.int:
        """The first step for this key, and the second for the one before it in one of 8 lanes."""
        slot: cython.int = self.warm_node(self.warmed[lane])
        self.warmed[lane] = self.warm_bucket(key)
        return slot

    def warm_removals(self, links: LinkArray, slot: cython.int) -> cython.int:
        """Fetch ahead for removals in queue order from `slot`. Returns one that is soon to go."""
        place: cython.int
        for place in range(1, 7):
            if links[slot].after == NONE:
                break
            slot = links[slot].after
            if place == 2:
                prefetch(cython.address(self.nodes[self.buckets[self.bucket(slot)]]))
            elif place == 4:
                prefetch(cython.address(self.buckets[self.bucket(slot)]))
        prefetch(cython.address(links[slot]))
        prefetch_all(cython.address(self.nodes[slot]), cython.sizeof(Node))
        return slot

    def add(self, key: KeyRef) -> cython.int:
        """Give an absent key a slot. The index must not be full."""
        slot: cython.int = self.free
        if slot == NONE:
            if self.unused == self.room:
                self.spread(self.room + min(self.room, self.capacity - self.room))
            slot = self.unused
            self.unused += 1
        else:
            self.free = self.nodes[slot].following
        self.nodes[slot].key, self.nodes[slot].hashed = key[0], self.hash(key)
        self.link(slot)
        self.size += 1
        return slot

    def recycle(self, key: KeyRef) -> cython.int:
        """Add an absent key, in place of the oldest if need be. For indexes that only grow."""
        if self.size == self.capacity:
            self.remove(self.turn)
            self.turn = self.turn + 1 if self.turn + 1 < self.capacity else 0
            if self.turn + 8 < self.capacity:  # fetch ahead for the removals to come
                prefetch(cython.address(self.buckets[self.bucket(self.turn + 8)]))
                prefetch(cython.address(self.nodes[self.buckets[self.bucket(self.turn + 4)]]))
        return self.add(key)

    def remove(self, slot: cython.int) -> cython.void:
        bucket: u32 = self.bucket(slot)
        before: cython.int = self.buckets[bucket]
        if before == slot:
            self.buckets[bucket] = self.nodes[slot].following
        else:
            while self.nodes[before].following != slot:
                before = self.nodes[before].following
            self.nodes[before].following = self.nodes[slot].following
        self.nodes[slot].following = self.free
        self.free = slot
        self.size -= 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _bucket_bits(keys: u64) -> cython.int:
    """For four buckets or more to a key."""
    bits: cython.int = 2
    while (keys - 1) >> (bits - 2):
        bits += 1
    return bits


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _pair(word: u64, first: u64, second: u64) -> u64:
    return (first + (word >> 32)) * (second + cython.cast(u32, word))


class Queues:
    """Up to 16 first-in, first-out queues. A slot is in one of them at most."""

    def __init__(self, capacity: int) -> None:
        self.array = zeroed_table(capacity * cython.sizeof(QueueLink))
        self.links = cython.cast(LinkArray, memory_of(self.array))
        self.heads = [NONE] * 16
        self.tails = [NONE] * 16
        self.sizes = [0] * 16

    def append(self, queue: cython.int, slot: cython.int) -> cython.void:
        """Move the slot to the end of a queue."""
        self.remove(slot)
        tail: cython.int = self.tails[queue]
        self.links[slot].before = tail
        self.links[slot].after = NONE
        self.links[slot].queue = queue + 1  # so that fresh, zeroed memory is in no queue
        if tail == NONE:
            self.heads[queue] = slot
        else:
            self.links[tail].after = slot
        self.tails[queue] = slot
        self.sizes[queue] += 1

    def remove(self, slot: cython.int) -> cython.void:
        queue: cython.int = self.queue_of(slot)
        if queue == NONE:
            return
        before: cython.int = self.links[slot].before
        after: cython.int = self.links[slot].after
        if before == NONE:
            self.heads[queue] = after
        else:
            self.links[before].after = after
        if after == NONE:
            self.tails[queue] = before
        else:
            self.links[after].before = before
        self.links[slot].queue = 0
        self.sizes[queue] -= 1

    def queue_of(self, slot: cython.int) -> cython.int:
        return self.links[slot].queue - 1
