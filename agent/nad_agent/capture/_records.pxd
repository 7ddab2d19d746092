from nad_agent._c cimport Bytes, i64, prefetch, span, u8, u32

cdef struct PcapRecord:  # the header before each frame of a pcap file
    u32 seconds, fraction, captured, wire

ctypedef PcapRecord* PcapRecordRef

cdef inline u32 _word(const u8* octets, bint big_endian) noexcept:
    if big_endian:
        return <u32>octets[0] << 24 | <u32>octets[1] << 16 | <u32>octets[2] << 8 | octets[3]
    return <u32>octets[3] << 24 | <u32>octets[2] << 16 | <u32>octets[1] << 8 | octets[0]

cdef inline int read_pcap_record(Bytes data, i64 at, bint big_endian, PcapRecordRef record) except -1:
    cdef const u8* octets = span(data, at, 16)
    prefetch(octets + 1024)  # each record's place is known only from the one before
    record.seconds, record.fraction = _word(octets, big_endian), _word(octets + 4, big_endian)
    record.captured, record.wire = _word(octets + 8, big_endian), _word(octets + 12, big_endian)
    return 0
