"""JA4, FoxIO's fingerprint of the program that sent a hello (github.com/FoxIO-LLC/ja4)."""

import os

import cython
from cython.cimports.nad_agent._c import NONE, memcpy, memory_of, u64
from cython.cimports.nad_agent.decode._hello import Fingerprint, FingerprintArray, OfferRef
from cython.cimports.nad_agent.tables._keys import Key, Octets, make_key, mixed, no_address
from cython.cimports.nad_agent.tables.slots import Index

from nad_agent.tables.memory import zeroed_table

MAX_KNOWN = 1024
_VERSIONS = {0x0304: "13", 0x0303: "12", 0x0302: "11", 0x0301: "10", 0x0300: "s3", 0x0002: "s2"}
_NAME_AND_PROTOCOLS = (0, 16)  # extensions that are counted, but not hashed


class Fingerprints:
    """A site has few, so each is worked out once."""

    def __init__(self) -> None:
        self.index = Index(MAX_KNOWN)
        self.array = zeroed_table(MAX_KNOWN * cython.sizeof(Fingerprint))
        self.known = cython.cast(FingerprintArray, memory_of(self.array))
        self.secret = int.from_bytes(os.urandom(8))

    def key_of(self, offer: OfferRef, is_quic: cython.bint) -> Key:
        """Sums ignore the order of ciphers and extensions, as JA4 does."""
        flags: u64 = offer.has_name << 1 | is_quic
        key: Key = make_key(no_address(), no_address(), (flags << 16 | offer.version) << 16)
        key.rest |= offer.protocol
        place: cython.int
        for place in range(offer.ciphers + offer.extensions + offer.algorithms):
            code: u64 = mixed(self.secret + offer.codes[place])
            if place < offer.ciphers:
                key.one.high += code
            elif place < offer.ciphers + offer.extensions:
                key.one.low += code
            else:
                key.other.low = mixed(key.other.low + code)
        return key

    def find(self, offer: OfferRef, is_quic: cython.bint) -> Octets:
        key: Key = self.key_of(offer, is_quic)
        slot: cython.int = self.index.find(cython.address(key))
        text: Octets = cython.NULL
        return text if slot == NONE else cython.cast(Octets, self.known[slot].text)

    def add(self, offer: OfferRef, is_quic: cython.bint) -> Octets:
        key: Key = self.key_of(offer, is_quic)
        kept = cython.cast(Octets, self.known[self.index.recycle(cython.address(key))].text)
        _write(offer, is_quic, kept)
        return kept


@cython.cfunc
@cython.with_gil
def _write(offer: OfferRef, is_quic: cython.bint, kept: Octets) -> cython.int:
    text: bytes = _ja4(offer, is_quic).encode()
    memcpy(kept, cython.cast(cython.p_char, text), cython.sizeof(Fingerprint))
    return 0


@cython.cfunc
def _ja4(offer: OfferRef, is_quic: cython.bint) -> str:
    first_algorithm = offer.ciphers + offer.extensions
    codes = [offer.codes[place] for place in range(first_algorithm + offer.algorithms)]
    ciphers, extensions = sorted(codes[: offer.ciphers]), codes[offer.ciphers : first_algorithm]
    hashed = sorted([kind for kind in extensions if kind not in _NAME_AND_PROTOCOLS])
    ends = bytes([offer.protocol >> 8, offer.protocol & 0xFF])
    return "{}{}{}{:02}{:02}{}_{}_{}".format(
        "q" if is_quic else "t",
        _VERSIONS.get(offer.version, "00"),
        "d" if offer.has_name else "i",
        min(len(ciphers), 99),
        min(len(extensions), 99),
        ends.decode() if ends.isalnum() else ends.hex()[::3],
        _digest(ciphers, []),
        _digest(hashed, codes[first_algorithm:]),
    )


def _digest(codes: list[int], more: list[int]) -> str:
    import hashlib  # it loads OpenSSL, which takes megabytes

    lists = [",".join([f"{code:04x}" for code in each]) for each in (codes, more) if each]
    return hashlib.sha256("_".join(lists).encode()).hexdigest()[:12] if codes else "0" * 12
