"""The corners of pcap and pcapng that the sample files leave out."""

import struct

import pytest

from nad_agent.capture.files import CaptureSet
from nad_agent.errors import NadError
from support.captures import (
    SECTION,
    at,
    block,
    interface_block,
    packet_block,
    pcap,
    pcap_record,
    pcapng,
    read_frames,
    udp,
    up,
)

FRAME = at(0.25, up(udp()))
BLOCK = packet_block(FRAME)


def option(code, value):
    return struct.pack("<HH", code, len(value)) + value + bytes(-len(value) % 4)


@pytest.fixture
def read(tmp_path):
    def frames_of(data):
        (tmp_path / "capture").write_bytes(data)
        return read_frames(tmp_path / "capture")

    return frames_of


DAMAGE = {  # what follows one good pcapng packet, by the cause that is reported
    "claims 4,000,000,000 bytes": struct.pack("<III", 6, 4_000_000_000, 0),
    "impossible length 0": bytes(12),
    "impossible length 13": struct.pack("<IIII", 6, 13, 0, 0),
    "length fields differ": BLOCK[:-4] + bytes(4),
    "no byte-order mark": SECTION[:8] + bytes(20),
    "packet block is shorter": block(6, bytes(8)),
    "interface block is shorter": block(1, bytes(4)),
    "names interface 3": packet_block(FRAME._replace(interface=3)),
    "names interface 0": SECTION + BLOCK,
    "longer than its block": BLOCK[:20] + struct.pack("<I", 999) + BLOCK[24:],
    "impossible time unit": interface_block(options=option(9, b"\x7f")),
    "time unit or offset": interface_block(options=option(14, struct.pack("<q", 2**62))),
    "more than 4,096 interfaces": interface_block() * 4096,
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damaged_pcapng(read, cause):
    with pytest.raises(NadError, match=f"damaged after 1 frames: .*{cause}"):
        read(pcapng([FRAME]) + DAMAGE[cause] + BLOCK)


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_a_cut_at_any_byte_keeps_the_whole_frames_before_it(tmp_path, write):
    data, capture = write([FRAME] * 2), tmp_path / "cut"
    ends = [len(write([FRAME] * count)) for count in (1, 2)]
    for size in range(len(write([])), len(data)):
        capture.write_bytes(data[:size])
        files = CaptureSet([str(capture)])
        assert sum(len(frames.index) for frames in files.batches()) == (size >= ends[0])
        assert not files.faults
        assert len(files.warnings) == (size not in (len(write([])), *ends))


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_records_span_reads_and_batches(read, write):
    frames = [FRAME] * 20_000 + [at(1, bytes(1 << 20)), FRAME]
    assert read(write(frames)) == frames


def test_obsolete_packet_blocks_and_unknown_blocks(read):
    old = block(2, struct.pack("<HH", 0, 9) + BLOCK[12:-4])
    assert read(pcapng([]) + block(0xBAD, bytes(100)) + old) == [FRAME]


def test_a_simple_packet_block_takes_the_time_before_it(read):
    simple = block(3, struct.pack("<I", FRAME.wire) + FRAME.data)
    assert read(pcapng([FRAME]) + simple) == [FRAME, FRAME]


@pytest.mark.parametrize(("unit", "per_second"), [(0, 1), (15, 10**15), (0x80 | 50, 2**50)])
def test_time_units(read, unit, per_second):
    described = SECTION + interface_block(options=option(9, bytes([unit])))
    (frame,) = read(described + packet_block(FRAME._replace(time=per_second * 7 // 2)))
    assert frame.time == (3_000_000 if per_second == 1 else 3_500_000)


def test_kuznetzovs_longer_record_header(read):
    record = pcap_record(FRAME)
    header = struct.pack("<I", 0xA1B2CD34) + pcap([])[4:]
    assert read(header + record[:16] + bytes(8) + record[16:]) == [FRAME]


def test_checksum_bits_are_no_part_of_the_link_type(read):
    assert read(pcap([FRAME._replace(link=0x24000001)])) == [FRAME]
