# What is read of DNS and mDNS.

from nad_agent._c cimport i64, u8, u16, u32, u64
from nad_agent.tables._keys cimport Address

ctypedef u64[129] SuffixHashes  # of one name, by their count of labels
ctypedef unsigned char Octet  # Cython fails where the samples of two files have arrays of one type

cdef enum:
    DNS_PORT = 53
    MDNS_PORT = 5353
    MAX_NAME = 253  # characters, with the dots (RFC 1035, 2.3.4)

cdef enum:  # types of record
    TYPE_A = 1
    TYPE_CNAME = 5
    TYPE_NULL = 10
    TYPE_PTR = 12
    TYPE_MX = 15
    TYPE_TXT = 16
    TYPE_KEY = 25
    TYPE_AAAA = 28
    TYPE_SRV = 33
    TYPE_DNSKEY = 48
    TYPE_SVCB = 64
    TYPE_HTTPS = 65
    FIRST_PRIVATE_TYPE = 65280

cdef enum:  # response codes
    NO_ERROR = 0
    NO_SUCH_NAME = 3

cdef struct Name:
    Octet[256] text  # with dots between the labels; what follows `length` is stale
    Octet[128] starts  # of each label in `text`
    int length, labels

ctypedef Name* NameRef

cdef struct Message:  # offsets in the batch
    i64 start, at, end  # `end` is where the message or its capture ends
    i64 following  # where a TCP segment's next message would begin
    u32 size  # on the wire
    u16 identifier, flags, questions, answers, others

ctypedef Message* MessageRef

cdef struct Resource:  # a resource record
    i64 name_at, data_at
    u32 ttl
    u16 type, size
    u16 address_size  # these three are the place of `next_address`
    i64 address_at, addresses_end

ctypedef Resource* ResourceRef
ctypedef Address* AddressRef

cdef struct Domains:  # hashes of a name and its ends, which are the same in every run
    u64 name_hash
    u64 domain_hash  # its registered domain: home.duckdns.org, d1234.cloudfront.net
    u64 icann_hash  # the same without the list's private suffixes: duckdns.org, cloudfront.net
    u8 domain_at, icann_at  # where those two begin in the name
    u8 is_registrable  # it lies under a public suffix, which printer.lan does not

ctypedef Domains* DomainsRef

cdef inline u8 lower_case(u8 byte) noexcept nogil:
    return byte | 32 if 65 <= byte <= 90 else byte

cdef inline bint spells(Octet* name, int start, const char* word) noexcept nogil:
    """The name holds the word from there on, in any case. It must be long enough."""
    cdef int place = 0
    while word[place] and lower_case(name[start + place]) == word[place]:
        place += 1
    return not word[place]
