"""Keeps the link messages that only repeat who has an address in compiled code.

Which are kept depends on the packets alone. What they tell, that the holder is still there, is
passed on with the address's next message, and at the end of a batch.
"""

import cython
import numpy as np
from cython.cimports.nad_agent._c import NONE, SECOND, i64, memory_of, memset, u64
from cython.cimports.nad_agent.decode import _link as link
from cython.cimports.nad_agent.decode._link import Holder, HolderArray, LinkRecordRef
from cython.cimports.nad_agent.tables._keys import Address, Key, is_ipv4, load_address, make_key
from cython.cimports.nad_agent.tables.slots import Index

from nad_agent.flows.records import Records
from nad_agent.flows.streams import Stream
from nad_agent.tables.memory import zeroed_table

# For how long all of a holder's messages are passed on:
NEW_TIME = cython.declare(i64, 180 * SECOND)  # once it is new, pushes its claim or seeks a stranger
HANDOVER_TIME = cython.declare(i64, 3_900_000_000)  # past the hour in which an owner may return
REFRESH_TIME = cython.declare(i64, 1800 * SECOND)  # half of the hour that counts as an absence
MAX_HOLDERS = 8192
# Each holder's last repeat that was not passed on. It comes with the link messages.
LAST_REPEATS = Stream(
    "last repeats", np.dtype([("", "u4, u4, u4"), ("", "V16"), ("", "i8")]), MAX_HOLDERS
)


class Repeats:
    def __init__(self) -> None:
        self.index = Index(MAX_HOLDERS)
        self.array = zeroed_table(MAX_HOLDERS * cython.sizeof(Holder))
        self.holders = cython.cast(HolderArray, memory_of(self.array))
        self.news = 0  # rules may then wait for anyone, so each holder is heard once more

    def find(self, record: LinkRecordRef, address: Address, adds: cython.bint) -> cython.int:
        link_id = cython.declare(Address)
        link_id.high, link_id.low = record.interface, record.vlans
        key: Key = make_key(address, link_id, record.vni)
        slot: cython.int = self.index.find(cython.address(key))
        if slot == NONE and adds:
            slot = self.index.recycle(cython.address(key))
            memset(cython.address(self.holders[slot]), 0, cython.sizeof(Holder))
        return slot

    def keeps_to(self, record: LinkRecordRef, address: u64) -> cython.bint:
        """Whether the MAC address last spoke for this IPv4 address too. A lease gives zero."""
        mac = cython.declare(Address)
        mac.high, mac.low = 1, record.mac  # no true address begins so
        slot: cython.int = self.find(record, mac, True)
        is_same: cython.bint = self.holders[slot].latest == address
        self.holders[slot].latest = address
        return is_same

    def is_repeat(self, record: LinkRecordRef, is_new_question: cython.bint) -> cython.bint:
        """Of a claim or a conversation. The record is told of the last repeat before it."""
        now: i64 = record.time
        address: Address = load_address(record.address)
        is_steady: cython.bint = not is_ipv4(address) or self.keeps_to(record, address.low)
        slot: cython.int = self.find(record, address, True)
        holder = cython.address(self.holders[slot])
        is_known: cython.bint = record.sort == link.CONVERSATION
        if record.sort in (link.QUESTION, link.ANSWER):
            peer: cython.int = self.find(record, load_address(record.peer), False)
            is_known = peer != NONE and (
                record.sort == link.QUESTION or now >= self.holders[peer].calm
            )
        if holder.heard > holder.passed:
            record.holder, record.holder_heard = holder.mac, holder.heard
        if not holder.calm or holder.mac != record.mac:
            self.news += not holder.calm or record.sort != link.CONVERSATION
            holder.mac, holder.calm = record.mac, now + (HANDOVER_TIME if holder.calm else NEW_TIME)
        elif record.sort in (link.ANNOUNCEMENT, link.UNASKED_ANSWER) or (
            is_new_question and not is_known
        ):
            holder.calm = max(holder.calm, now + NEW_TIME)
        if holder.news != self.news or not is_steady:
            holder.news, holder.passed_sorts = self.news, 0
        sort_bit: u64 = 1 << record.sort
        holder.heard = now
        is_plain: cython.bint = is_known and record.total == 1 and record.sender == record.mac
        is_fresh: cython.bint = now - holder.passed < REFRESH_TIME
        if not (is_plain and is_fresh and holder.passed_sorts & sort_bit and now >= holder.calm):
            holder.passed = now
            holder.passed_sorts |= sort_bit
            return False
        holder.is_unsent = True
        return True

    def take(self) -> Records:
        """The link, the address and the time of each."""
        slot: cython.int
        repeats = []
        for slot in range(self.index.size):
            holder = cython.address(self.holders[slot])
            if holder.is_unsent and holder.heard > holder.passed:
                key: Key = self.index.nodes[slot].key
                address = (int(key.one.high) << 64 | int(key.one.low)).to_bytes(16)
                repeats.append(((key.other.high, key.other.low, key.rest), address, holder.heard))
            holder.is_unsent = False
        return np.array(repeats, LAST_REPEATS.record_type)
