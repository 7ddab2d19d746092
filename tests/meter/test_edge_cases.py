"""The columns and boundaries that CICFlowMeter gets wrong, worked out from `edge-cases`.

Case N of that capture is between 192.0.2.N and 198.51.100.1.
"""

from collections import defaultdict
from statistics import stdev

import pytest

from support.captures import directions, replay

SERVER = "198.51.100.1"


@pytest.fixture(scope="module")
def cases(shared, tmp_path_factory):
    capture = shared / "data/cicflowmeter/edge-cases.pcap.gz"
    rows, summary = replay(tmp_path_factory.mktemp("edge"), capture)
    assert not summary["skipped"]
    found = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["Timestamp"]):
        host = row["Dst IP"] if row["Src IP"] == SERVER else row["Src IP"]
        found[host.removeprefix("192.0.2.")].append(row)
    return found


BOUNDARIES = {
    "1": [(4, 2), (4, 2)],
    "2": [(1, 1), (1, 1)],
    "3": [(2, 1)],
    "4": [(3, 3)],
    "5": [(4, 2), (1, 0)],
    "6": [(3, 1), (2, 1)],
    "7": [(1, 1), (0, 1), (1, 1)],
    "8": [(3, 2)],
    "9": [(3, 1), (1, 1), (2, 1)],
    "10": [(1, 0), (2, 1)],
    "18": [(3, 1), (2, 1)],
    "19": [(1, 1), (1, 0), (1, 0), (1, 0)],
    "20": [(2, 0)],
    "21": [(1, 0), (1, 0)],
}
CASE_11_BURSTS = (9_000_001, 1_999_998)
VALUES = {  # by case and column, for each row in order of time
    ("1", "Fwd Seg Size Min"): [20, 20],
    ("1", "Bwd Seg Size Min"): [20, 20],
    ("1", "Active Mean"): [1_020_000, 1_020_000],
    ("1", "Subflow Fwd Packets"): [4, 4],
    ("1", "SynAck RTT"): [10_000, 10_000],
    ("1", "TCP RTT"): [20_000, 20_000],
    ("3", "Src IP"): ["192.0.2.3"],
    ("3", "FWD Init Win Bytes"): [1000],
    ("3", "Bwd Init Win Bytes"): [2000],
    ("3", "SynAck RTT"): [None],
    ("3", "AckDat RTT"): [10_000],
    ("3", "TCP RTT"): [None],
    ("5", "Total Connection Flow Time"): [1_020_000, 0],
    ("5", "Flow Bytes/s"): [0, 0],
    ("5", "Flow Packets/s"): [6 / 1.02, 0],
    ("6", "Src IP"): ["192.0.2.6", SERVER],
    ("6", "Total Connection Flow Time"): [1_000_000, 20_000],
    ("7", "Src IP"): ["192.0.2.7", "192.0.2.7", SERVER],
    ("7", "Total Connection Flow Time"): [120_000_000, 120_000_001, 100_000],
    ("8", "Total Length of Fwd Packet"): [10],
    ("8", "Total Length of Bwd Packet"): [500],
    ("9", "Total Connection Flow Time"): [119_000_000, 120_600_000, 20_000],
    ("11", "Subflow Fwd Packets"): [8 / 5],
    ("11", "Subflow Fwd Bytes"): [80 / 5],
    ("11", "Active Mean"): [sum(CASE_11_BURSTS) / 2],
    ("11", "Active Std"): [stdev(CASE_11_BURSTS)],
    ("11", "Active Max"): [max(CASE_11_BURSTS)],
    ("11", "Active Min"): [min(CASE_11_BURSTS)],
    ("11", "Idle Mean"): [5_000_001],
    ("11", "Fwd Seg Size Min"): [8],
    ("12", "Total TCP Retrans. Count"): [0],
    ("12", "Subflow Bwd Packets"): [2],
    ("12", "Subflow Bwd Bytes"): [100],
    ("13", "Fwd TCP Retrans. Count"): [1],
    ("13", "Bwd TCP Retrans. Count"): [0],
    ("14", "Total Length of Fwd Packet"): [3000],
    ("15", "Total Length of Fwd Packet"): [1000],
    ("16", "Total Length of Fwd Packet"): [1000],
    ("16", "Total Length of Bwd Packet"): [3],
    ("17", "Bwd Init Win Bytes"): [0],
    ("19", "ICMP Type"): [8, 11, 3, 3],
    ("19", "ICMP Code"): [0, 0, 3, 1],
    ("19", "Packet Length Mean"): [32, 28, 28, 28],
    ("20", "Total Length of Fwd Packet"): [2000],
    ("20", "Fwd Header Length"): [8],
    ("21", "Protocol"): [50, 89],
    ("21", "Total Length of Fwd Packet"): [100, 44],
    ("203.0.113.1", "Dst IP"): ["203.0.113.2"],  # inside case 22's tunnel
    ("203.0.113.1", "Total Length of Fwd Packet"): [40],
    ("23", "Fwd URG Flags"): [1],
    ("23", "Bwd URG Flags"): [1],
    ("24", "Total Length of Fwd Packet"): [0],
}


@pytest.mark.parametrize("case", BOUNDARIES)
def test_packets_per_direction_of_each_row(cases, case):
    assert directions(cases[case]) == BOUNDARIES[case]


@pytest.mark.parametrize(("case", "column"), VALUES)
def test_value(cases, case, column):
    assert [row[column] for row in cases[case]] == pytest.approx(VALUES[case, column])


def test_flow_id_follows_the_orientation(cases):
    for row in cases["6"] + cases["7"]:
        numbers = (f"{row[name]:.0f}" for name in ("Src Port", "Dst Port", "Protocol"))
        assert row["Flow ID"].split("-") == [row["Src IP"], row["Dst IP"], *numbers]
