"""tcpdump, given an alert's filter, selects the attack's packets and no others."""

import shutil
import struct
import subprocess
from itertools import product

import pytest
from scapy.contrib.geneve import GENEVE
from scapy.contrib.mpls import MPLS
from scapy.layers.inet import GRE, IP, UDP
from scapy.layers.l2 import Dot1AD, Dot1Q
from scapy.layers.ppp import PPP, PPPoE
from scapy.layers.vxlan import VXLAN

from support.captures import ETHERNET, batch, pcap, read_frames
from support.incidents import incidents_of
from support.wire import ACK, SYN, Wire, outside

pytestmark = pytest.mark.skipif(not shutil.which("tcpdump"), reason="needs tcpdump")


def outer(**fields):
    return ETHERNET / IP(src="10.9.0.1", dst="10.9.0.2", len=0, **fields)


def ether_type(version):
    return 0x800 if version == 4 else 0x86DD


def over_udp(port, header):
    return outer() / UDP(sport=5000, dport=port) / bytes.fromhex(header)


def switched(tag, version):
    return bytes(ETHERNET)[:12] + bytes.fromhex(tag) + ether_type(version).to_bytes(2)


def over_the_air(version):
    return bytes.fromhex(f"0801 {'00' * 22} aaaa03000000 {ether_type(version):04x}")


# Each gives the headers to put in front, and whether the frame's own Ethernet header stays.
FRAMINGS = {
    "plain": lambda _: (b"", True),
    "vlan": lambda v: (ETHERNET / Dot1Q(vlan=7, type=ether_type(v)), False),
    "qinq": lambda v: (ETHERNET / Dot1AD(vlan=9) / Dot1Q(vlan=7, type=ether_type(v)), False),
    "mpls": lambda _: (ETHERNET / MPLS(label=99, s=1), False),
    "pppoe": lambda v: (bytes(ETHERNET / PPPoE() / PPP())[:20] + bytes([0, 33 + 54 * (v == 6)]), 0),
    "gre": lambda v: (outer() / GRE(proto=ether_type(v)), False),
    "ip-in-ip": lambda v: (outer(proto=4 if v == 4 else 41), False),
    "vxlan": lambda _: (outer() / UDP(sport=5000, dport=4789) / VXLAN(flags=8), True),
    "geneve": lambda _: (outer() / UDP(sport=5000, dport=6081) / GENEVE(proto=0x6558), True),
    "vxlan-8472": lambda _: (over_udp(8472, "08000000 00000100"), True),
    "tzsp": lambda _: (over_udp(37008, "01000001 01"), True),
    "gtp-u": lambda _: (over_udp(2152, "30ff0000 00000001"), False),
    "capwap": lambda _: (over_udp(5247, "00100200 00000000"), True),
    "gre-in-udp": lambda v: (over_udp(4754, f"0000 {ether_type(v):04x}"), False),
    "dsa-broadcom": lambda v: (switched("00000001", v), False),
    "dsa-broadcom-prepended": lambda _: (bytes(4), True),
    "dsa-marvell": lambda v: (switched("e0080007", v), False),
    "dsa-marvell-typed": lambda v: (switched("dada0000 c0080000", v), False),
    "pflog": lambda v: (bytes([61, 2 if v == 4 else 10]) + bytes(62), False),
    "pktap": lambda _: (struct.pack("<III96x", 108, 1, 1), True),
    "ppi": lambda v: (struct.pack("<HHI", 0, 8, 105) + over_the_air(v), False),
    "gre-over-radiotap": lambda v: (
        struct.pack("<HHI", 0, 8, 0) + over_the_air(4) + bytes(FRAMINGS["gre"](v)[0])[14:],
        False,
    ),
}
LINKS = {"pflog": 117, "pktap": 258, "ppi": 192, "gre-over-radiotap": 127, "dsa-broadcom": 281}
LINKS |= {"dsa-broadcom-prepended": 282, "dsa-marvell": 284, "dsa-marvell-typed": 285}


def port_scan(wire):
    wire.scan(5, "192.168.1.7", "192.168.1.1")


def ipv6_scan(wire):
    wire.scan(5, "fd00::7", "fd00::1")


def sweep(wire):
    for host in range(1, 250):
        wire.probe(5 + host / 100, "192.168.1.7", (f"192.168.2.{host}", 445), answer=None)


def flood(wire):
    wire.syn_flood(5, ("192.168.1.1", 80), count=3000, answer=SYN | ACK)


def framed(frames, framing):
    headers = {version: FRAMINGS[framing](version) for version in (4, 6)}
    fronts = {version: bytes(front) for version, (front, _) in headers.items()}
    for frame in frames:
        version = frame.data[14] >> 4
        data = fronts[version] + frame.data[0 if headers[version][1] else 14 :]
        wire = frame.wire + len(data) - len(frame.data)
        yield frame._replace(data=data, wire=wire, link=LINKS.get(framing, 1))


@pytest.mark.parametrize(
    ("attack", "framing"),
    [
        *product([port_scan, ipv6_scan], FRAMINGS),
        *product([sweep, flood], ["plain", "qinq", "vxlan"]),
    ],
)
def test_filter_selects_exactly_the_attack(tmp_path, attack, framing):
    hostile, honest = Wire(), Wire()
    attack(hostile)
    for number in range(30):  # by the attacker, and to the victim, among others
        honest.web_visit(number / 3, f"192.168.1.{5 + number % 5}", outside(number))
        honest.web_visit(number / 3, "192.168.1.9", "192.168.1.1")
        honest.web_visit(number / 3, "fd00::7", "fd00::2")
    wanted = list(framed(hostile.frames(), framing))
    frames = sorted([*wanted, *framed(honest.frames(), framing)], key=lambda frame: frame.time)
    cut = tmp_path / "cut.pcap"

    [alerts] = incidents_of([batch(frames)])
    for alert in alerts:
        command = ["tcpdump", "-r", "-", "-w", "-", alert.filter]
        selected = subprocess.run(command, input=pcap(frames), capture_output=True, check=True)
        cut.write_bytes(selected.stdout)
        assert read_frames(cut) == wanted
    traffic = alerts[-1].traffic
    assert traffic.packets_to_victim + traffic.packets_from_victim == len(wanted)
