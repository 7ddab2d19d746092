"""The decoder against dpkt, and one packet for each of its odd branches."""

import socket
import struct

import dpkt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.layers import inet6, l2
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6
from scapy.layers.sctp import SCTP

from nad_agent.capture.frames import READABLE_LINKS
from support.captures import CLIENT, ETHERNET, SERVER, Metering, at, meter, packets_in

MACS = bytes(ETHERNET)[:12]
DATAGRAM = UDP(sport=40000, dport=9000) / bytes(33)
V4, V6 = IP(src=CLIENT, dst=SERVER), IPv6(src="2001:db8::1", dst="2001:db8::2")
OUTER = IP(src="203.0.113.1", dst="203.0.113.2")
INNER, INNER6 = bytes(V4 / DATAGRAM), bytes(V6 / DATAGRAM)
FRAME = MACS + b"\x08\x00" + INNER
SNAP = bytes.fromhex("aaaa0300 0000 0800")


def ether(rest, payload=INNER):
    return MACS + bytes.fromhex(rest) + payload


def carried(protocol, rest, payload=INNER):
    outer = IP(src=OUTER.src, dst=OUTER.dst, proto=protocol)
    return bytes(ETHERNET / outer / (bytes.fromhex(rest) + payload))


def over_udp(port, rest, payload):
    return bytes(ETHERNET / OUTER / UDP(sport=5, dport=port) / (bytes.fromhex(rest) + payload))


def wifi(control, after_sequence=""):
    return bytes.fromhex(control) + bytes(22) + bytes.fromhex(after_sequence) + SNAP + INNER


def nested(depth):
    packet = INNER
    for _ in range(depth):
        packet = carried(4, "", packet)[14:]
    return ether("0800", packet)


def extended(count):
    options = [inet6.IPv6ExtHdrDestOpt() for _ in range(count)]
    packet = ETHERNET / V6
    for header in options:
        packet /= header
    return bytes(packet / DATAGRAM)


def changed(data, offset, new):
    new = bytes.fromhex(new)
    return data[:offset] + new + data[offset + len(new) :]


# Link type and frame. Each holds DATAGRAM, however it is wrapped.
WRAPPINGS = {
    "padding and checksum": (1, FRAME + bytes(10)),
    "priority tag": (1, ether("8100 e000 0800")),
    "three tags": (1, ether("9100 0001 88a8 0002 8100 0003 0800")),
    "most tags": (1, ether("8100 0001" * 15 + "0800")),
    "802.3 with SNAP": (1, ether("0045", SNAP + INNER)),
    "two MPLS labels": (1, ether("8847 00001040 00002140", INNER6)),
    "multicast MPLS": (1, ether("8848 00002140")),
    "MPLS pseudowire": (1, ether("8847 00002140 00000000", FRAME)),
    "PPPoE": (1, ether("8864 110000010040 0057", INNER6)),
    "PPPoE link": (51, bytes.fromhex("110000010040 0021") + INNER),
    "PPP in HDLC": (50, bytes.fromhex("ff03 0021") + INNER),
    "PPP compressed": (9, b"\x21" + INNER),
    "MPLS in PPP": (9, bytes.fromhex("0281 00002140") + INNER),
    "Cisco HDLC": (104, bytes.fromhex("0f00 0800") + INNER),
    "OpenBSD raw": (14, INNER),
    "macOS loopback": (0, struct.pack("<I", 30) + INNER6),
    "big-endian loopback": (0, struct.pack(">I", 2) + INNER),
    "tag behind cooked header": (113, bytes(14) + bytes.fromhex("8100 0005 0800") + INNER),
    "little-endian NFLOG": (239, bytes.fromhex("02000000 05000a00 41000000 41000900") + INNER),
    "big-endian NFLOG": (239, bytes.fromhex("02000000 0005000a 41000000 00410009") + INNER),
    "802.11": (105, wifi("0801")),
    "802.11 QoS": (105, wifi("8801", "0000")),
    "802.11 QoS, padded": (105, wifi("8801", "0000 0000")),
    "802.11 HT control": (105, wifi("8881", "0000 00000000")),
    "802.11 four addresses": (105, wifi("0803", "00" * 6)),
    "802.11 A-MSDU": (105, wifi("8801", "8000" + "00" * 14)),
    "radiotap": (127, bytes.fromhex("00000c00") + bytes(8) + wifi("0801")),
    "IPv4 options": (101, bytes(IP(src=CLIENT, options=[IPOption_NOP()] * 8) / DATAGRAM)),
    "IPv4 offload": (101, changed(INNER, 2, "0000")),
    "IPv6 offload": (101, changed(INNER6, 4, "0000")),
    "jumbogram": (101, changed(bytes(V6 / inet6.IPv6ExtHdrHopByHop() / DATAGRAM), 4, "0000")),
    "IPv6 routing": (101, bytes(V6 / inet6.IPv6ExtHdrRouting() / DATAGRAM)),
    "atomic fragment": (101, bytes(V6 / inet6.IPv6ExtHdrFragment() / DATAGRAM)),
    "IPv6 authentication": (
        101,
        changed(INNER6[:40], 4, "0041 33") + b"\x11\x04" + bytes(22) + INNER6[40:],
    ),
    "most extension headers": (1, extended(16)),
    "most tunnels": (1, nested(8)),
    "6in4": (1, carried(41, "", INNER6)),
    "GRE with all options": (1, carried(47, "b000 0800" + "00" * 12)),
    "PPTP": (1, carried(47, "3081 880b" + "00" * 12 + "ff030021")),
    "MPLS in GRE": (1, carried(47, "0000 8847 00002140")),
    "ERSPAN I": (1, carried(47, "0000 88be", FRAME)),
    "ERSPAN II": (1, carried(47, "1000 88be" + "00" * 12, FRAME)),
    "ERSPAN III": (1, carried(47, "0000 22eb" + "00" * 12, FRAME)),
    "ERSPAN III sub-header": (1, carried(47, "0000 22eb" + "00" * 11 + "01" + "00" * 8, FRAME)),
    "VXLAN": (1, over_udp(4789, "08000000 00000100", FRAME)),
    "GENEVE with options": (1, over_udp(6081, "0200 6558 00000100" + "00" * 8, FRAME)),
    "IP in GENEVE": (1, over_udp(6081, "0000 86dd 00000100", INNER6)),
    "TZSP with tags": (1, over_udp(37008, "01000001 00 0a0180 01", FRAME)),
    "802.11 in TZSP": (1, over_udp(37008, "01000012 01", wifi("0801"))),
    "GTP-U with a sequence number": (1, over_udp(2152, "32ff0041 00000001 00070000", INNER)),
    "GTP-U for 5G": (1, over_udp(2152, "34ff0045 00000001 00000085 01100900", INNER)),
    "802.11 in CAPWAP": (1, over_udp(5247, "00100300 00000000", wifi("0801"))),
    "Cisco's CAPWAP": (1, over_udp(5247, "00200320 00000000" + "00" * 8, wifi("0108"))),
    "Teredo from a server": (1, over_udp(3544, "00010000" + "00" * 9 + "0000" + "ff" * 6, INNER6)),
    "Teredo between peers": (1, over_udp(50000, "", changed(INNER6, 24, "20010000"))),
    "Marvell tag as an EtherType": (1, ether("dada 0000 c0080000 0800")),
    "Realtek tag of 4 bytes": (1, ether("8899 a001 0800")),
    "Realtek tag of 8 bytes": (1, ether("8899 040000000001 0800")),
    "Ethernet in PPI": (192, bytes.fromhex("00000800 01000000") + FRAME),
    "OpenBSD's pflog": (117, b"\x64\x18" + bytes(98) + INNER6),
    "macOS's pktap": (149, struct.pack("<III96x", 108, 1, 12) + INNER),
}

SKIPPED = {
    "ARP": ("not_ip", 1, ether("0806")),
    "spanning tree": ("not_ip", 1, ether("0026 424203")),
    "MPLS of something else": ("not_ip", 1, ether("8847 00002140 90")),
    "PPP control": ("not_ip", 9, bytes.fromhex("ff03 c021") + INNER),
    "loopback of another family": ("not_ip", 0, struct.pack("<I", 7) + INNER),
    "NFLOG of a bridge": ("not_ip", 239, bytes.fromhex("07000000 41000900") + INNER),
    "802.11 beacon": ("not_ip", 105, wifi("8000")),
    "802.11 null data": ("not_ip", 105, wifi("4801")),
    "protected 802.11": ("encrypted_wifi", 105, wifi("0841")),
    "Bluetooth": ("unknown_link_type", 201, FRAME),
    "no bytes": ("truncated_header", 1, b""),
    "NFLOG without a packet": ("truncated_header", 239, bytes.fromhex("02000000 04000a00")),
    "TCP cut before its flags": ("truncated_header", 101, bytes(V4 / TCP())[:32]),
    "NFLOG attribute of length 0": ("malformed_header", 239, b"\x02" + bytes(40)),
    "IP version 5": ("malformed_header", 101, changed(INNER, 0, "55")),
    "IPv4 header of 16 bytes": ("malformed_header", 101, changed(INNER, 0, "44")),
    "IPv4 shorter than its header": ("malformed_header", 101, changed(INNER, 2, "0013")),
    "UDP of 4 bytes": ("malformed_header", 101, changed(INNER, 2, "0018")),
    "extension header past the end": ("malformed_header", 1, changed(extended(1), 55, "ff")),
    "too many tags": ("nested_too_deep", 1, ether("8100 0001" * 16 + "0800")),
    "endless labels": ("nested_too_deep", 1, ether("8847" + "00001040" * 5000)),
    "too many extension headers": ("nested_too_deep", 1, extended(17)),
    "too many tunnels": ("nested_too_deep", 1, nested(9)),
}

CLOSED_TUNNELS = {  # the protocol of the flow, which is the outer one
    "GRE keep-alive": (47, carried(47, "0000 0000", bytes(20))),
    "ERSPAN III cut short": (47, carried(47, "1000 22eb", bytes(12))),
    "ARP in VXLAN": (17, over_udp(4789, "08000000 00000100", ether("0806"))),
    "other traffic on VXLAN's port": (17, over_udp(4789, "00000000 00000000", FRAME)),
    "rubbish in IP in IP": (4, carried(4, "", b"\xff" * 40)),
    "GTP-U echo": (17, over_udp(2152, "32010004 00000000 00070000", INNER)),
    "GTP-U extension of length 0": (17, over_udp(2152, "34ff0045 00000001 00000085 00", INNER)),
    "CAPWAP in DTLS": (17, over_udp(5247, "01000000 17fefd00", FRAME)),
    "IPv6 on an ordinary port": (17, over_udp(50000, "", INNER6)),
    "ESP": (50, carried(50, "")),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_the_datagram_is_found(name):
    link, data = WRAPPINGS[name]
    (row,) = meter([at(0, data, link)]).rows
    assert row["Src IP"] in (V4.src, V6.src)
    assert (row["Src Port"], row["Dst Port"], row["Protocol"]) == (40000, 9000, 17)
    assert row["Total Length of Fwd Packet"] == 33


def test_no_cut_of_any_frame_is_read_past_its_end():
    metering = meter([])
    frames = [at(0, data, link) for *_, link, data in (*WRAPPINGS.values(), *SKIPPED.values())]
    cuts = [f._replace(data=f.data[:size]) for f in frames for size in range(len(f.data[:200]))]
    for cut in cuts:  # alone in its batch, where the bounds check would catch it
        metering.feed([cut])
    assert metering.finish().summary.packets == len(cuts)


@pytest.mark.parametrize("name", SKIPPED)
def test_skip_reason(name):
    reason, link, data = SKIPPED[name]
    assert meter([at(0, data, link)]).summary.skipped == {reason: 1}


@pytest.mark.parametrize("name", CLOSED_TUNNELS)
def test_a_tunnel_without_ip_inside_is_itself_the_flow(name):
    protocol, data = CLOSED_TUNNELS[name]
    (row,) = meter([at(0, data)]).rows
    assert (row["Src IP"], row["Protocol"]) == (OUTER.src, protocol)


@pytest.mark.parametrize(("words", "header", "payload"), [(0, 20, 10), (15, 30, 0)])
def test_an_impossible_tcp_header_length_does_not_hide_a_packet(words, header, payload):
    (row,) = meter([at(0, ETHERNET / V4 / TCP(dataofs=words) / bytes(10))]).rows
    assert (row["Fwd Header Length"], row["Total Length of Fwd Packet"]) == (header, payload)


def test_sctp_has_ports_and_a_common_header():
    (row,) = meter([at(0, ETHERNET / V4 / SCTP(sport=7, dport=8) / bytes(16))]).rows
    assert (row["Src Port"], row["Fwd Header Length"], row["Packet Length Max"]) == (7, 12, 16)


def test_vlan_ids_split_flows_but_priorities_do_not():
    tags = ("", "8100 e000", "8100 0005", "8100 f005", "8100 0006", "88a8 0006 8100 0005")
    rows = meter([at(second, ether(tag + "0800")) for second, tag in enumerate(tags)]).rows
    assert list(map(packets_in, rows)) == [2, 2, 1, 1]


TUNNEL_PORTS = (2152, 3544, 4754, 4789, 5247, 6081, 8472, 37008)
ports = st.integers(0, 65535)
transports = st.one_of(
    st.builds(UDP, sport=ports, dport=ports.filter(lambda port: port not in TUNNEL_PORTS)),
    st.builds(ICMP, type=st.sampled_from([0, 8]), code=st.integers(0, 255)),
    st.builds(
        TCP,
        sport=ports,
        dport=ports,
        flags=st.integers(0, 255),
        window=ports,
        options=st.lists(st.sampled_from([("MSS", 1460), ("Timestamp", (1, 2))]), max_size=3),
    ),
)
v4, v6 = (st.ip_addresses(v=version).map(str) for version in (4, 6))
networks = st.one_of(
    st.builds(IP, src=v4, dst=v4, options=st.lists(st.just(IPOption_NOP()), max_size=12)),
    st.builds(IPv6, src=v6, dst=v6),
    st.builds(IPv6, src=v6, dst=v6).map(lambda ip: ip / inet6.IPv6ExtHdrDestOpt()),
)
links = st.sampled_from([ETHERNET, ETHERNET / l2.Dot1Q(), ETHERNET / l2.Dot1AD() / l2.Dot1Q()])


@settings(max_examples=200)
@given(links, networks, transports, st.binary(max_size=60), st.integers(0, 8))
def test_dpkt_agrees(link, network, transport, payload, padding):
    if isinstance(transport, ICMP) and isinstance(network, IPv6):
        network = V4
    data = bytes(link / network / transport / payload) + bytes(padding)
    ip = dpkt.ethernet.Ethernet(data).data
    segment = ip.data
    flags = getattr(segment, "flags", 0)
    family = socket.AF_INET if len(ip.src) == 4 else socket.AF_INET6
    sender, receiver, side = (
        ("Dst", "Src", "Bwd") if flags & 0x12 == 0x12 else ("Src", "Dst", "Fwd")
    )
    body = segment.data.data if isinstance(segment, dpkt.icmp.ICMP) else segment.data
    expected = {
        f"{sender} IP": socket.inet_ntop(family, ip.src),
        f"{receiver} IP": socket.inet_ntop(family, ip.dst),
        f"{sender} Port": getattr(segment, "sport", 0),
        f"{receiver} Port": getattr(segment, "dport", 0),
        "Protocol": ip.p,
        f"Total Length of {side} Packet": len(body),
        f"{side} Header Length": len(segment) - len(body),
        f"{side.replace('Fwd', 'FWD')} Init Win Bytes": getattr(segment, "win", 0),
        "ICMP Type": getattr(segment, "type", -1),
        "ICMP Code": getattr(segment, "code", -1),
    }
    for name in ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE", "CWR"):
        bit = getattr(dpkt.tcp, f"TH_{name.replace('PSH', 'PUSH')}")
        expected[f"{name} Flag Count"] = int(flags & bit != 0)
    (row,) = meter([at(0, data)]).rows
    assert {name: row[name] for name in expected} == expected


def test_live_capture_knows_which_link_types_are_decoded():
    metering, decoded = Metering(), set()
    for link in range(300):
        before = metering.sensor.summary().skipped.get("unknown_link_type")
        metering.feed([at(0, bytes(4), link)])
        if metering.sensor.summary().skipped.get("unknown_link_type") == before:
            decoded.add(link)
    assert decoded == READABLE_LINKS
