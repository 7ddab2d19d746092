# cython: auto_pickle=False
"""Finds a name's registered domain, by the public suffix list (publicsuffix.org/list).

Only the data of the `publicsuffixlist` package is used: its code needs an object for each name.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cython
from cython.cimports.nad_agent._c import Bytes, u8, u64
from cython.cimports.nad_agent.decode._dns import DomainsRef, NameRef, SuffixHashes, lower_case
from cython.cimports.nad_agent.tables._keys import hash_byte, mixed

# What the list's ICANN section says of a suffix. For its private section, these are shifted.
_SUFFIX = cython.declare(u8, 1)
_WILDCARD = cython.declare(u8, 2)
_EXCEPTION = cython.declare(u8, 4)
_PRIVATE_SHIFT = cython.declare(cython.int, 3)
_IN_A_RULE = cython.declare(u8, 64)  # a rule ends with it
_SLOT_MASK = cython.declare(cython.int, 32768 - 1)  # the list takes a third of the slots
_EMPTY_HASH = cython.declare(u64, 0xCBF29CE484222325)


class PublicSuffixes:
    """A name is hashed from its end, so that one pass gives the hash of each suffix."""

    hashes: list[int]
    rules: list[int]

    def __init__(self, text: bytes) -> None:
        self.unencoded: list[tuple[bytes, int]] = []  # rules in other scripts, which are slow
        self.is_encoded = False
        icann, _, private = text.partition(b"===BEGIN PRIVATE DOMAINS===")
        self.read_rules(icann, 0)
        self.read_rules(private, _PRIVATE_SHIFT)

    def read_rules(self, text: Bytes, shift: cython.int) -> cython.int:
        start: cython.int = 0
        bits: u8 = 0
        end: cython.int
        for end in range(len(text)):
            bits |= text[end]
            if text[end] != ord("\n"):
                continue
            if end > start and text[start] != ord("/"):
                if bits < 128:
                    self.add_rule(text, start, end, shift)
                else:
                    self.unencoded.append((bytes(text[start:end]), shift))
            start, bits = end + 1, 0
        return 0

    def add_rule(
        self, text: Bytes, start: cython.int, end: cython.int, shift: cython.int
    ) -> cython.int:
        rule: u8 = _SUFFIX
        if text[start] == ord("*"):
            rule, start = _WILDCARD, start + 2
        elif text[start] == ord("!"):
            rule, start = _EXCEPTION, start + 1
        state: u64 = _EMPTY_HASH
        at: cython.int
        for at in range(end - 1, start - 1, -1):
            state = hash_byte(state, text[at])
            if at == start or text[at - 1] == ord("."):
                slot: cython.int = self.slot(mixed(state))
                self.hashes[slot] = mixed(state)
                self.rules[slot] |= _IN_A_RULE | (rule << shift if at == start else 0)
        return 0

    def encode_rules(self) -> cython.int:
        for rule, shift in self.unencoded:  # two threads may both do this, with the same result
            encoded = rule.decode().encode("idna")
            self.add_rule(encoded, 0, len(encoded), shift)
        self.is_encoded = True
        return 0

    def slot(self, suffix: u64) -> cython.int:
        slot: cython.int = suffix & _SLOT_MASK
        while self.rules[slot] and self.hashes[slot] != suffix:
            slot = (slot + 1) & _SLOT_MASK
        return slot

    def split(self, name: NameRef, domains: DomainsRef) -> cython.int:
        """Also puts the name in lower case. A name that is itself a suffix is its own domain."""
        suffixes = cython.declare(SuffixHashes)
        state: u64 = _EMPTY_HASH
        suffixes[0] = state
        icann: cython.int = 1  # labels in the public suffix
        private: cython.int = 0
        rules: u8 = _IN_A_RULE
        end: cython.int = name.length
        count: cython.int
        at: cython.int
        domains.is_registrable = False
        for count in range(1, name.labels + 1):
            start: cython.int = name.starts[name.labels - count]
            for at in range(end - 1, start - 1, -1):
                letter: u8 = lower_case(name.text[at])
                name.text[at], state = letter, hash_byte(state, letter)
            suffixes[count], end = mixed(state), start
            if not rules:
                continue
            is_idna: cython.bint = name.text[start] == ord("x") and name.text[start + 2] == ord("-")
            if is_idna and not self.is_encoded:
                self.encode_rules()
            rules = self.rules[self.slot(suffixes[count])]
            domains.is_registrable |= rules != 0
            icann = _suffix_labels(rules, count, icann)
            private = _suffix_labels(rules >> _PRIVATE_SHIFT, count, private)
        domains.is_registrable &= name.labels > icann
        private = min(max(icann, private) + 1, name.labels)
        icann = min(icann + 1, name.labels)
        domains.name_hash = suffixes[name.labels]
        domains.domain_hash, domains.icann_hash = suffixes[private], suffixes[icann]
        domains.domain_at = name.starts[name.labels - private] if private else 0
        domains.icann_at = name.starts[name.labels - icann] if icann else 0
        return 0


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _suffix_labels(rules: u8, count: cython.int, so_far: cython.int) -> cython.int:
    if rules & _EXCEPTION:
        return count - 1
    if rules & _WILDCARD:
        return count + 1
    return count if rules & _SUFFIX else so_far


def name_hash(name: bytes) -> int:
    """As in `Domains`."""
    state: u64 = _EMPTY_HASH
    for byte in reversed(name):
        state = hash_byte(state, byte)
    return mixed(state)


@cache
def public_suffixes() -> PublicSuffixes:
    package = find_spec("publicsuffixlist")
    assert package and package.origin
    return PublicSuffixes(Path(package.origin).with_name("public_suffix_list.dat").read_bytes())
