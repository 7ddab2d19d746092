"""An incident's packets, as TShark and tcpdump read them."""

import subprocess
from datetime import datetime

import pytest
from scapy.layers.dns import DNS, DNSQR
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6DestUnreach, ICMPv6ND_NS, ICMPv6NDOptSrcLLAddr, IPv6
from scapy.layers.l2 import ARP, Dot1Q
from scapy.layers.vxlan import VXLAN

from nad_agent.config import Config
from nad_agent.history.output import HistoryOutput
from nad_agent.history.packet_picker import MAX_PACKETS
from nad_agent.incidents.alert import Phase
from nad_agent.outputs.protocol import Run
from nad_agent.sensor import Sensor
from nad_agent.settings import SensorSettings
from support.captures import (
    CLIENT,
    ETHERNET,
    SERVER,
    START,
    at,
    batch,
    port_scan,
    read_frames,
    tcp,
    up,
)
from support.history import ended, metadata
from support.tshark import tshark_fields

SECRET = b"SECRET" * 40
V4, V6 = IP(src=CLIENT, dst=SERVER), IPv6(src="2001:db8::1", dst="2001:db8::2")


def exported(state, name):
    path = state.path.with_name("saved.pcap")
    state.text("packets", name, "--out", path)
    return path


def saved_for(state, frames, *, names=True, **fields):
    """What is kept of the frames, for an alert whose filter matches them all."""
    state.path.mkdir()
    output = HistoryOutput(Config(state_dir=state.path, names=names), Run(is_live=False))
    sensor = Sensor(SensorSettings(()), print, taps=[output])
    sensor.feed(batch(frames))
    times = {"first_seen": frames[0].time, "time": frames[-1].time}
    output.on_alert(ended("aa01", phase=Phase.START, filter="len > 0", **times, **fields))
    sensor.flush()
    output.close()
    return exported(state, "aa01")


def rewrapped(frames, front, cut):
    return [at(each.time / 1e6 - START, front + each.data[cut:]) for each in frames]


@pytest.mark.parametrize(
    ("front", "cut"),
    [(b"", 0), (bytes(ETHERNET / Dot1Q(vlan=7, type=0x800)), 14)],
    ids=["plain", "VLAN"],
)
def test_the_packets_surround_the_alert_and_match_its_filter(state, front, cut):
    bystander = [at(n / 100, up(tcp("A", size=9), client="192.0.2.77")) for n in range(40)]
    frames = sorted(rewrapped([*port_scan(), *port_scan(2), *bystander], front, cut))
    start, *_, end = state.replay(frames)
    path = exported(state, metadata(start, "incident_id"))
    times = [float(time) for (time,) in tshark_fields(path, "tcp", "frame.time_epoch")]
    assert times[0] < datetime.fromisoformat(start["timestamp"]).timestamp() < times[-1]
    assert set(read_frames(path)) <= {
        frame._replace(data=frame.data[: 54 + 4 * bool(cut)]) for frame in frames
    }
    command = ["tcpdump", "-nr", path, metadata(end, "filter")]
    assert subprocess.check_output(command).count(b"\n") == len(times) > 200


def test_an_early_scan_keeps_its_packets_behind_much_other_traffic(state):
    data = bytes(up(tcp("A", size=1400), client="192.0.2.77"))
    ports = (n // 40 + 1024 for n in range(60_000))
    later = [at(1 + n / 20, data[:34] + p.to_bytes(2) + data[36:]) for n, p in enumerate(ports)]
    start = state.replay([*port_scan(), *later])[0]
    saved = read_frames(exported(state, metadata(start, "incident_id")))
    assert saved[0] == port_scan()[0]


def test_a_long_incident_keeps_a_capped_sample(state):
    frames = [frame for minute in range(0, 100, 4) for frame in port_scan(60 * minute)]
    state.replay(frames)
    saved = read_frames(exported(state, *state.ids()))
    assert 500 < len(saved) <= MAX_PACKETS
    assert saved[-1].time > frames[-1].time - 10**6


@pytest.mark.parametrize(
    ("packet", "kept"),
    [
        (V4 / TCP(options=[("MSS", 1460)]) / SECRET, 58),
        (V4 / UDP(sport=5, dport=6) / SECRET, 42),
        (V4 / UDP(sport=5353, dport=5353) / SECRET, 42),
        (V4 / ICMP() / SECRET, 42),
        (V4 / ICMP(type=3) / V4 / UDP() / SECRET, 70),
        (IP(src=CLIENT, dst=SERVER, proto=50) / SECRET, 34),
        (V6 / ICMPv6DestUnreach() / V6 / UDP() / SECRET, 110),
        (V6 / ICMPv6ND_NS() / ICMPv6NDOptSrcLLAddr(), 86),
        (V4 / UDP(dport=4789) / VXLAN(flags=8) / ETHERNET / V4 / TCP() / SECRET, 104),
        (ARP(hwsrc="02:00:00:00:00:01", psrc=CLIENT, pdst=SERVER) / SECRET, 42),
    ],
    ids=lambda value: value if isinstance(value, int) else value.summary(),
)
def test_only_headers_are_kept(state, packet, kept):
    frame = at(0, ETHERNET / packet)
    assert read_frames(saved_for(state, [frame])) == [frame._replace(data=frame.data[:kept])]


@pytest.mark.parametrize("names", [True, False])
def test_a_dns_name_is_kept_only_if_it_is_the_evidence(state, names):
    asked = (
        "bank.example",
        f"{'a' * 63}.{'b' * 63}.T.Evil.example",
        "notevil.example",
        "t.evil.example.org",
    )
    frames = [
        at(n, ETHERNET / V4 / UDP(sport=999) / DNS(qd=DNSQR(qname=name)) / SECRET)
        for n, name in enumerate(asked)
    ]
    path = saved_for(state, frames, names=names, domains=("evil.example",))
    found = [name for (name,) in tshark_fields(path, "udp", "dns.qry.name")]
    assert found == ["", asked[1] * names, "", ""]
    assert b"SECRET" not in path.read_bytes()
