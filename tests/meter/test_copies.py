"""A frame that one interface shows twice counts once. What its sender repeats still counts."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Ether
from scapy.layers.vxlan import VXLAN

from nad_agent.api import analyse
from nad_agent.flows.meter import Meter
from nad_agent.flows.streams import ACTIVITY
from nad_agent.streams.link_messages import LINK_MESSAGES
from nad_agent.streams.link_reader import LinkReader
from support.captures import (
    CLIENT,
    ETHERNET,
    SERVER,
    Metering,
    at,
    batch,
    directions,
    down,
    handshake,
    meter,
    tcp,
    udp,
    up,
)

SERVER_BYTES = bytes(down(udp()))[26:30]


def lossy_session():
    """With no IP ids or timestamps, its duplicate ACKs and its resent segment are exact repeats."""
    lost, asking = up(tcp("PA", 101, 501, 50), id=0), down(tcp("A", 501, 101), id=0)
    later = [at(0.1, lost), *(at(0.11 + n / 20_000, asking) for n in range(3)), at(0.112, lost)]
    return handshake(id=0) + later


def routed(frame):
    data = bytearray(frame.data)
    data[:12], data[22] = data[6:12] + bytes([2, 0, 0, 0, 0, 9]), data[22] - 1
    return frame._replace(data=bytes(data))


def tagged(frame, vlan):
    data = frame.data[:12] + struct.pack(">HH", 0x8100, vlan) + frame.data[12:]
    return frame._replace(data=data, wire=len(data))


def cooked(frame, direction):
    data = struct.pack(">HHH8s", direction, 1, 6, frame.data[6:12]) + frame.data[12:]
    return frame._replace(data=data, wire=len(data), link=113)


def across_vlans(frame):
    here, there = (20, 10) if frame.data[26:30] == SERVER_BYTES else (10, 20)
    return [tagged(frame, here), tagged(routed(frame), there)]


SHOWINGS = {
    "mirror": lambda f: [f, f],
    "mirror of three ports": lambda f: [f, f, f],
    "mirror of two ports, both ways": lambda f: 4 * [f],
    "mirror of eight ports, both ways": lambda f: 16 * [f],
    "mirror of one direction": lambda f: [f, f] if f.data[26:30] == SERVER_BYTES else [f],
    "mirror that tags one copy": lambda f: [f, tagged(f, 5)],
    "mirror of a router": lambda f: [f, routed(f)],
    "mirror of a router's trunk": across_vlans,
    "any, on a bridge": lambda f: [cooked(f, 3), cooked(f, 0)],
    "any, on a router": lambda f: [cooked(f, 0), cooked(f, 0), cooked(routed(f), 4)],
}


def shown(frames, showing, delay=5):
    copies = (
        copy._replace(time=copy.time + number * delay)
        for frame in frames
        for number, copy in enumerate(SHOWINGS[showing](frame))
    )
    return sorted(copies, key=lambda frame: frame.time)


def test_a_senders_own_repeats_count():
    result = meter(lossy_session())
    assert (directions(result.rows), result.summary.skipped) == ([(4, 4)], {})
    assert result.rows[0]["Total TCP Retrans. Count"] == 1


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("showing", SHOWINGS)
def test_copies_change_no_row(showing, delay):
    assert meter(shown(lossy_session(), showing, delay)).rows == meter(lossy_session()).rows


@pytest.mark.parametrize("times", [2, 5])
@pytest.mark.parametrize(("link", "header"), [(101, b""), (9, b"\0\x21"), (0, b"\2\0\0\0")])
def test_copies_on_a_link_without_mac_addresses_change_no_row(link, header, times):
    clean = [
        f._replace(data=header + f.data[14:], wire=len(header) + f.wire - 14, link=link)
        for f in lossy_session()
    ]
    assert directions(meter(clean).rows) == [(4, 4)]
    assert meter([frame for frame in clean for _ in range(times)]).rows == meter(clean).rows


@settings(max_examples=40)
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 3), st.integers(1, 16)), max_size=20))
def test_numbered_packets_count_once_however_often_each_is_shown(steps):
    clean, frames = [], []
    for number, (is_up, port, showings) in enumerate(steps, 1):
        clean.append(at(number / 5000, (up if is_up else down)(udp(), port=port, id=number)))
        frames += [clean[-1]] * showings
    assert meter(frames).rows == meter(clean).rows


@pytest.mark.parametrize("gap", [0, 0.00001, 0.001, 0.015, 0.1])
@pytest.mark.parametrize(
    "segment", [udp(), tcp("S"), tcp("A", 1, 1, 10)], ids=["udp", "syn", "data"]
)
def test_a_flood_of_one_packet_counts_in_full(segment, gap):
    packet = bytes(up(segment))
    assert directions(meter([at(number * gap, packet) for number in range(500)]).rows) == [(500, 0)]


@pytest.mark.parametrize("burst", [4, 9, 16])
@pytest.mark.parametrize(
    "segment", [udp(), tcp("S"), tcp("A", 1, 1, 10)], ids=["udp", "syn", "data"]
)
def test_a_flood_of_one_packet_in_bursts_does_not_pass_for_a_mirror(segment, burst):
    packet = bytes(up(segment))
    frames = [at(number // burst / 100, packet) for number in range(100 * burst)]
    assert directions(meter(frames).rows)[0][0] >= 90 * burst


def test_a_flood_of_one_packet_that_a_mirror_doubles_counts_once():
    packet = bytes(up(udp()))
    frames = [at(number // 2 / 100, packet) for number in range(1000)]
    assert directions(meter(frames).rows) == [(500, 0)]


def test_forged_mac_addresses_cannot_hide_a_flood():
    packet = bytes(up(udp()))
    frames = [at(n / 10**4, packet[:10] + n.to_bytes(2) + packet[12:]) for n in range(400)]
    assert directions(meter(frames).rows)[0][0] >= 100


def test_a_traceroute_with_equal_probes_counts_in_full():
    frames = [at(ttl / 10**4, up(udp(), id=0, ttl=ttl)) for ttl in range(1, 20)]
    assert directions(meter(frames).rows) == [(19, 0)]


def test_a_real_capture_of_any(shared):
    flows, _, summary = analyse(shared / "data/study/benign/iot-weeks.pcap.gz", detectors=())
    answered = flows[(flows["SYN Flag Count"] > 1) & (flows["Total Bwd packets"] > 0)]
    assert (answered["TCP RTT"] > 0).mean() > 0.9
    assert flows["Total TCP Retrans. Count"].sum() < 0.03 * summary.skipped["duplicate"]


def over_ipv6(source, port, hops, content=b"probe"):
    ip = IPv6(src=source, dst="2001:db8::99", hlim=hops)
    return ETHERNET / ip / UDP(sport=port, dport=161) / content


@pytest.mark.parametrize("is_cooked", [False, True])
@pytest.mark.parametrize(
    ("second", "sources"),
    [
        (over_ipv6("2001:db8::1", 61000, 63), ["fd00::7"]),
        (over_ipv6("2001:db8::1", 61000, 64), ["fd00::7", "2001:db8::1"]),
        (over_ipv6("2001:db8::1", 61000, 63, b"other"), ["fd00::7", "2001:db8::1"]),
    ],
    ids=["translated", "no hop away", "other content"],
)
def test_nat_without_an_ip_id(second, sources, is_cooked):
    inside, outside = at(0, over_ipv6("fd00::7", 40000, 64)), at(0.0001, second)
    if is_cooked:
        metering = Metering().feed([cooked(inside, 0), cooked(outside, 4)])
    else:
        metering = Metering().feed([inside, outside._replace(interface=1)], ("lan", "wan"))
    assert [row["Src IP"] for row in metering.finish().rows] == sources


def in_vxlan(frame, vni):
    nodes = ["10.0.0.1", "10.0.0.2"][:: -1 if frame.data[26:30] == SERVER_BYTES else 1]
    outer = ETHERNET / IP(src=nodes[0], dst=nodes[1]) / UDP(sport=5, dport=8472)
    data = bytes(outer / VXLAN(flags=8, vni=vni) / frame.data)
    return frame._replace(data=data, wire=len(data))


def test_tenants_that_share_addresses_stay_apart():
    frames = [in_vxlan(frame, vni) for frame in lossy_session() for vni in (100, 200)]
    assert meter(frames).rows == 2 * meter(lossy_session()).rows


def test_a_conversation_with_a_network_id_for_each_direction_is_one_flow():
    frames = [in_vxlan(f, 7 if f.data[26:30] == SERVER_BYTES else 8) for f in lossy_session()]
    assert meter(frames).rows == meter(lossy_session()).rows


def streamed(stream, frames):
    batches = []
    metering = Meter(100, None, batches.append)
    metering.watch([stream])
    metering.feed(batch(frames))
    metering.finish()
    return [record for each in batches for record in each.of(stream)]


def test_fragments_that_waited_for_their_first_keep_their_own_frame_size():
    frames = [at(0, ETHERNET / piece) for piece in up(udp(3100))[IP].fragment(1480)]
    activity = streamed(ACTIVITY, frames[::-1])
    whole = [record for record in activity if not record["ends"]["headless"]]
    assert sum(record["frame_bytes_out"] for record in whole) == sum(f.wire for f in frames)


SENDER = "02:00:00:00:00:07"
CLAIM = at(
    0, Ether(src=SENDER, dst="ff:ff:ff:ff:ff:ff") / ARP(hwsrc=SENDER, psrc=CLIENT, pdst=SERVER)
)
ASKED = bytes(10) + b"\xff\xff" + SERVER_BYTES
OVER_THE_AIR = bytes.fromhex(f"0802 0000 {'ff' * 12} 020000000007 0000 aaaa03000000")


@pytest.mark.parametrize(
    "frames",
    [
        [CLAIM, CLAIM],
        [cooked(CLAIM, 1), cooked(CLAIM, 1), cooked(CLAIM, 4)],
        [in_vxlan(CLAIM, 5)],
        [at(0, OVER_THE_AIR + CLAIM.data[12:], link=105)],
        [at(0, CLAIM.data[:12] + bytes(4) + CLAIM.data[12:], link=284)],
    ],
    ids=["mirror", "any", "vxlan", "802.11", "switch tag"],
)
def test_arp_is_read_once_and_with_its_sender(frames):
    stream = LINK_MESSAGES._replace(reader=lambda stream, _: LinkReader(stream))
    (message,) = (each for each in streamed(stream, frames) if each["peer"].tobytes() == ASKED)
    assert (message["sender"], message["mac"], message["total"]) == (0x020000000007,) * 2 + (1,)
