"""TShark reads back what the packet table says."""

import subprocess
from ipaddress import IPv6Address, ip_address

import numpy as np
import pytest

from nad_training.lab import SCENARIOS, demo, generate, to_pcap
from nad_training.lab.network import Network
from nad_training.lab.packets import ICMP, ICMPV6, TCP, UDP
from nad_training.lab.tcp import CLIENT_ENDINGS, SERVER_ENDINGS, Connection
from nad_training.lab.wire import packet_table

SETTINGS = [f"-o{layer}.check_checksum:TRUE" for layer in ("ip", "tcp", "udp")]
SETTINGS += ["-oip.defragment:FALSE", "-oipv6.defragment:FALSE"]


def tshark(packets, fields, only="frame"):
    command = [
        "tshark",
        "-nr-",
        *SETTINGS,
        "-Y",
        only,
        "-Tfields",
        *(f"-e{name}" for name in fields),
    ]
    output = subprocess.run(command, input=to_pcap(packets), capture_output=True, check=True).stdout
    return [line.split("\t") for line in output.decode().splitlines()]


def packed(text):
    address = ip_address(text)
    return (address if address.version == 6 else IPv6Address(f"::ffff:{address}")).packed


@pytest.fixture(scope="module")
def sample():
    tables = (generate(name, seed, budget=800).packets for name in SCENARIOS for seed in range(3))
    return np.concatenate([table[:: len(table) // 60 + 1] for table in tables])


def test_no_packet_is_malformed_or_has_a_wrong_checksum(sample):
    assert set(sample["proto"]) == {ICMP, TCP, UDP, ICMPV6}
    faults = "_ws.malformed or _ws.expert.severity == error or _ws.expert.group == checksum"
    assert tshark(sample, ["frame.number", "_ws.expert.message"], faults) == []


def test_times_addresses_ports_and_lengths_are_read_back(sample):
    packets = sample[np.isin(sample["proto"], [TCP, UDP])]
    packets = packets[(packets["fragment_offset"] == 0) & ~packets["more_fragments"]]
    fields = [
        "frame.time_epoch",
        "ip.src",
        "ipv6.src",
        "tcp.dstport",
        "udp.dstport",
        "tcp.len",
        "udp.length",
    ]
    read = [
        (
            int(time.replace(".", "")) // 1000,
            packed(v4 + v6),
            int(tcp + udp),
            int(size or int(length) - 8),
        )
        for time, v4, v6, tcp, udp, size, length in tshark(packets, fields)
    ]
    assert read == packets[["time", "src", "dport", "payload"]].tolist()


@pytest.mark.parametrize("ipv6", [False, True])
def test_connections_are_complete_and_in_sequence(ipv6):
    net = Network("connections", budget=0)
    net.ipv6, net.loss, net.offload = ipv6, 0, 1
    endings = (CLIENT_ENDINGS + SERVER_ENDINGS) * 5
    for ending in endings:
        connection = Connection(net, 0, *net.pair(), 4000).talk((300, -40_000, -10, 5000))
        connection.say(7, wait=3).close(ending)
    packets = packet_table(net)
    faults = "tcp.analysis.flags and not tcp.analysis.window_full"
    assert tshark(packets, ["frame.number", "_ws.expert.message"], faults) == []
    assert len(tshark(packets, ["tcp.stream"], "tcp.flags == 0x12")) == len(endings)
    assert packets["payload"].sum() == 45_317 * len(endings)


@pytest.mark.parametrize(
    ("ipv6", "icmp", "expected"), [(False, "icmp", "3 3"), (True, "icmpv6", "1 4")]
)
def test_a_closed_udp_port_quotes_the_datagram(ipv6, icmp, expected):
    net = Network("quote", budget=0)
    net.ipv6 = ipv6
    net.refuse(net.send(np.zeros(1), *net.pair(), sport=4000, dport=4001, payload=9))
    fields = [f"{icmp}.type", f"{icmp}.code", "udp.srcport", "udp.dstport"]
    assert tshark(packet_table(net), fields, icmp) == [[*expected.split(), "4000", "4001"]]


def test_a_large_datagram_is_split_at_the_mtu():
    net = Network("fragments", budget=0)
    net.ipv6 = False
    net.send(np.zeros(1), *net.pair(), sport=4000, dport=4001, payload=4000)
    assert tshark(packet_table(net), ["ip.len", "ip.frag_offset", "udp.length"]) == [
        ["1500", "0", "4008"],
        ["1500", "185", ""],
        ["1068", "370", ""],
    ]


def test_the_demo_server_is_steady_and_then_erratic():
    rows = tshark(
        demo().packets, ["tcp.analysis.ack_rtt"], "tcp.srcport == 5432 and tcp.flags == 0x12"
    )
    times = np.array(rows, float).ravel()
    assert len(times) == 2100
    assert times[1500:].std() > 50 * times[:1500].std()
