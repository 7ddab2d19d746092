"""A router's capture shows a packet on each interface that it crosses. It counts once."""

import struct

import pytest
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether

from nad_agent.sensor import Sensor
from nad_agent.settings import SensorSettings
from support.captures import (
    CLIENT,
    SERVER,
    at,
    batch,
    directions,
    down,
    handshake,
    pcapng,
    replay,
    tcp,
    udp,
    up,
)

PUBLIC = {"client": "203.0.113.9", "port": 61000}
GATEWAY = "203.0.113.1"


@pytest.fixture
def run(tmp_path):
    def through_pcapng(frames, links=(1, 1)):
        capture = tmp_path / "router.pcapng"
        capture.write_bytes(pcapng(sorted(frames), links))
        rows, summary = replay(tmp_path, capture)
        return rows, summary["skipped"]

    return through_pcapng


def session(**ends):
    data = [
        at(1, up(tcp("PA", 101, 501, 50), **ends)),
        at(2, down(tcp("PA", 501, 151, 70), **ends)),
    ]
    return handshake(**ends) + data


def on_wan(frames):
    """The client's packets get there later, and the server's were there earlier."""
    server = bytes(down(udp()))[26:30]
    return [
        f._replace(interface=1, time=f.time + (-50 if f.data[26:30] == server else 50))
        for f in frames
    ]


@pytest.mark.parametrize("ends", [{}, PUBLIC], ids=["routed", "behind NAT"])
def test_a_connection_on_both_sides_is_one_row(run, ends):
    (row,), skipped = run(session() + on_wan(session(**ends)))
    assert (row["Src IP"], *directions([row])) == (CLIENT, (3, 2))
    assert (row["Total TCP Retrans. Count"], skipped) == (0, {"duplicate": 5})
    assert row["TCP RTT"] == 12_000


def before_port_forward(frames):
    """As the uplink shows them: to and from the gateway's own port, and one hop apart."""
    shown = []
    for frame in frames:
        packet = Ether(frame.data)
        if is_inbound := packet[IP].dst == SERVER:
            packet[IP].dst, packet[2].dport = GATEWAY, 2222
        else:
            packet[IP].src, packet[2].sport = GATEWAY, 2222
        packet[IP].ttl += 1 if is_inbound else -1
        time = frame.time + (-50 if is_inbound else 50)
        shown.append(frame._replace(data=bytes(packet), time=time, interface=1))
    return shown


@pytest.mark.parametrize(
    "inside",
    [
        [f._replace(time=f.time + 100) for f in session()],
        [f._replace(time=f.time + 100) for f in session()[3:]],
        [at(1, up(udp(), id=77)), at(2, down(udp(), id=9))],
        [at(1, up(udp(), id=0)), at(2, down(udp(), id=0))],
    ],
    ids=["TCP", "TCP under way", "UDP", "UDP without an id"],
)
def test_a_forwarded_port_gives_the_row_that_the_inside_alone_would(run, inside):
    rows, skipped = run(inside + before_port_forward(inside))
    assert (rows, skipped) == (run(inside)[0], {"duplicate": len(inside)})


def test_a_redirected_sender_keeps_its_own_mac_address():
    inside = [at(1, up(tcp("S", 100)))]
    sent = [f._replace(data=f.data[:11] + b"\x77" + f.data[12:]) for f in inside]
    flows = []
    sensor = Sensor(SensorSettings(()), print, lambda rows: flows.extend(rows.copy()))
    sensor.feed(batch(before_port_forward(sent) + inside, ("dmz", "lan")))
    sensor.finish()
    assert [flow["source"]["mac"] for flow in flows] == [0x02_00_00_00_00_77]


def test_udp_behind_nat(run):
    rows, skipped = run([at(0, up(udp(), id=77)), *on_wan([at(0, up(udp(), id=77, **PUBLIC))])])
    assert ([row["Src IP"] for row in rows], skipped) == ([CLIENT], {"duplicate": 1})


@pytest.mark.parametrize("ids", [(0, 0), (77, 78)])
def test_other_hosts_like_packets_are_no_copies(run, ids):
    one, other = up(udp(), id=ids[0]), up(udp(), id=ids[1], **PUBLIC)
    assert directions(run([at(0, one), at(0.001, other, interface=1)])[0]) == [(1, 0), (1, 0)]


def test_a_tap_with_one_direction_on_each_interface(run):
    frames = [
        f._replace(interface=side) for f, side in zip(session(), (0, 1, 0, 0, 1), strict=True)
    ]
    assert run(frames) == run(session())


def test_a_transfer_that_moves_to_another_interface_loses_nothing(run):
    frames = [at(n / 100, up(tcp("A", 10 * n, 1, 10)), interface=n // 5) for n in range(10)]
    assert directions(run(frames)[0]) == [(10, 0)]


def test_what_loopback_delivers_is_no_copy(run):
    packet = up(udp(), id=5)
    looped = struct.pack("<I", 2) + bytes(packet[IP])
    frames = [at(0, looped, 0, 1), at(0.001, packet), at(0.002, looped, 0, 1), at(0.003, packet)]
    assert directions(run(frames, links=(1, 0))[0]) == [(4, 0)]
