"""`--filter` in a replay, against tcpdump."""

import subprocess

import dpkt
import numpy as np
import pytest

from nad_agent.capture.bpf import FrameFilter
from nad_agent.capture.frames import FRAME, Frames
from nad_agent.errors import UsageError
from support.collectors import require

ETHERNET, RAW = 1, 101
UDP = bytes(dpkt.ip.IP(p=17, data=dpkt.udp.UDP(dport=53)))
TCP = bytes(dpkt.ip.IP(p=6, data=dpkt.tcp.TCP(dport=80)))
ETHERNET_HEADER = bytes(12) + b"\x08\x00"


def batch(records):
    index, offset = np.zeros(len(records), FRAME), 0
    for number, (link, data) in enumerate(records):
        index[number] = (number, offset, len(data), len(data), link, 0)
        offset += len(data)
    return Frames(b"".join(data for _, data in records), index)


@pytest.mark.parametrize(
    "name",
    ["encap-vlan", "link-null", "link-raw-101", "link-raw-12-ipv6", "link-sll2", "link-radiotap"],
)
def test_it_keeps_as_many_frames_as_tcpdump(shared, name):
    require("tcpdump")
    path = shared / "data/formats" / f"{name}.pcap"
    with path.open("rb") as file:
        reader = dpkt.pcap.Reader(file)
        frames = batch([(reader.datalink(), data) for _, data in reader])
    counts = []
    for expression in ("tcp", "ip6 or udp", "not tcp", "greater 100"):
        if name == "encap-vlan":  # tcpdump must be told of the tag, which it counts as length
            theirs = f"vlan and ({expression.replace('100', '104')})"
        else:
            theirs = expression
        said = subprocess.check_output(["tcpdump", "--count", "-r", path, theirs], text=True)
        counts.append(int(said.split()[0]))
        assert len(FrameFilter(expression).apply(frames).index) == counts[-1]
    assert any(counts)


def test_mixed_link_types_keep_their_order():
    records = [(RAW, UDP), (ETHERNET, ETHERNET_HEADER + TCP), (ETHERNET, ETHERNET_HEADER + UDP)]
    frames = batch([*records, (RAW, TCP), (RAW, UDP), (RAW, UDP[:21]), (RAW, b"")])
    assert FrameFilter("port 53").apply(frames).index["time"].tolist() == [0, 2, 4]
    assert len(FrameFilter("tcp").apply(batch([])).index) == 0


def test_a_wrong_filter_is_a_usage_error():
    with pytest.raises(UsageError, match=r"'tcp and': .*syntax error"):
        FrameFilter("tcp and")
    with pytest.raises(UsageError, match="does not suit link type 101"):
        FrameFilter("ether host 2:0:0:0:0:1").apply(batch([(RAW, UDP)]))
