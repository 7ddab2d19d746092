"""Community ID against the specification's baseline and TShark."""

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6Unknown, IPv6
from scapy.layers.sctp import SCTP

from support.captures import ETHERNET, at, meter, pcap, replay
from support.tshark import tshark_fields

VECTORS = {
    "1:LQU9qZlK+B5F3KDmev6m5PMibrg=": ("128.232.110.120", "66.35.250.204", TCP, 34855, 80),
    "1:d/FP5EW3wiY1vCndhwleRRKHowQ=": ("192.168.1.52", "8.8.8.8", UDP, 54585, 53),
    "1:MP2EtRCAUIZvTw6MxJHLV7N7JDs=": ("192.168.170.8", "192.168.170.56", SCTP, 7, 7),
}


def community_id(packet):
    (row,) = meter([at(0, ETHERNET / packet)]).rows
    return row["Community ID"]


@pytest.mark.parametrize("expected", VECTORS)
def test_vectors_with_ports_in_both_directions(expected):
    one, other, layer, port, to = VECTORS[expected]
    assert community_id(IP(src=one, dst=other) / layer(sport=port, dport=to)) == expected
    assert community_id(IP(src=other, dst=one) / layer(sport=to, dport=port)) == expected


def test_vectors_without_ports():
    echo, reply = (
        IP(src="192.168.0.89", dst="192.168.0.1"),
        IP(src="192.168.0.1", dst="192.168.0.89"),
    )
    assert community_id(echo / ICMP(type=8)) == "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="
    assert community_id(reply / ICMP(type=0)) == "1:X0snYXpgwiv9TZtqg64sgzUn6Dk="
    rsvp = IP(src="10.1.12.1", dst="10.1.12.2", proto=46) / bytes(8)
    assert community_id(rsvp) == "1:KHlLkgoJW7ifUTyTSgyVfkFHzKw="


def test_tshark_agrees_on_every_icmp_type_and_order_of_ends(tmp_path):
    packets = []
    for one, other in ((1, 2), (2, 1), (3, 3)):
        v4 = IP(src=f"192.0.2.{one}", dst=f"192.0.2.{other}")
        v6 = IPv6(src=f"2001:db8::{one}", dst=f"2001:db8::{other}", nh=58)
        packets += [v4 / ICMP(type=kind, code=1) for kind in (0, 3, 8, 9, 10, 11, *range(13, 19))]
        kinds = (128, 129, 130, 131, 132, 133, 134, 135, 136, 139, 140, 144, 145)
        packets += [v6 / ICMPv6Unknown(type=kind, code=1, msgbody=bytes(20)) for kind in kinds]
        for ip in (v4, IPv6(src=v6.src, dst=v6.dst)):
            packets += [ip / layer(sport=9, dport=8) for layer in (TCP, UDP, SCTP)]
    capture = tmp_path / "kinds.pcap"
    capture.write_bytes(pcap([at(300 * n, ETHERNET / each) for n, each in enumerate(packets)]))
    theirs = tshark_fields(capture, "", "communityid", options=["--enable-protocol=communityid"])
    assert [[row["Community ID"]] for row in replay(tmp_path, capture)[0]] == theirs
