"""Later fragments belong to the flow of their first."""

from itertools import permutations

import pytest
from scapy.layers.inet import IP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, PadN, fragment6

from support.captures import CLIENT, ETHERNET, SERVER, Metering, at, directions, meter, tcp, udp, up

PIECES = {
    4: fragment(up(udp(3000), id=7), 1200),
    6: [
        ETHERNET / piece
        for piece in fragment6(IPv6(src="2001:db8::1") / IPv6ExtHdrFragment(id=7) / udp(3000), 1280)
    ],
}


def in_turn(packets, gap=0.001):
    return [at(gap * number, packet) for number, packet in enumerate(packets)]


@pytest.mark.parametrize("version", PIECES)
@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_in_any_order(version, order):
    result = meter(in_turn(PIECES[version][number] for number in order))
    (row,) = result.rows
    assert (row["Total Fwd Packet"], row["Total Length of Fwd Packet"]) == (3, 3000)
    assert (row["Fwd Header Length"], row["Fwd Seg Size Min"]) == (8, 8)


def test_without_their_first_they_are_counted_as_skipped():
    assert meter(in_turn(PIECES[4][1:])).summary.skipped == {"orphan_fragment": 2}
    assert meter(in_turn(PIECES[4], gap=31)).summary.skipped == {"orphan_fragment": 2}


def test_only_so_many_wait_for_their_first():
    first, *later = fragment(up(udp(8 * 60)), 8)
    result = meter(in_turn([*later, first]))
    assert (directions(result.rows), result.summary.skipped) == ([(49, 0)], {"orphan_fragment": 12})


@pytest.mark.parametrize("port", [0, 0x111, 65535])
def test_orphans_hide_no_real_flow(port):
    real = ETHERNET / IP(src=CLIENT, dst=SERVER) / UDP(sport=port, dport=port)
    assert directions(meter(in_turn([PIECES[4][1], real])).rows) == [(1, 0)]


@pytest.mark.parametrize(("last_orphan", "held"), [(1, 1), (20, 2)])
def test_orphans_leave_the_table_once_no_first_can_come(last_orphan, held):
    frames = [at(0, PIECES[4][1]), at(last_orphan, PIECES[4][2]), at(40, up(udp()))]
    sensor = Metering(["wigner"]).feed(frames).sensor
    sensor.tick(frames[-1].time)
    assert sensor.summary().open_flows == held


def test_a_first_fragment_that_ends_before_tcps_flags_keeps_its_ports():
    (row,) = meter(in_turn(fragment(up(tcp("S")), 8))).rows
    assert (row["Dst Port"], row["Total Fwd Packet"]) == (9000, 3)


def test_a_fragmented_tunnel_counts_its_inner_packet_once():
    tunnel = ETHERNET / IP(src="203.0.113.1", dst="203.0.113.2") / up(udp(3000))[IP]
    result = meter(in_turn(fragment(tunnel, 1200)))
    assert [row["Total Length of Fwd Packet"] for row in result.rows] == [3000]
    assert result.summary.skipped == {"tunnel_fragment": 2}


def test_endless_datagrams_do_not_crowd_out_a_new_one():
    orphan = bytes(PIECES[4][1])
    flood = [orphan[:18] + (100 + number).to_bytes(2) + orphan[20:60] for number in range(20_000)]
    result = meter(in_turn([*flood, *PIECES[4]], gap=0.0001))
    assert directions(result.rows) == [(3, 0)]


@pytest.mark.parametrize("protocol", [50, 17])
def test_a_first_fragment_may_be_cut_anywhere_in_the_headers_that_follow_it(protocol):
    options = IPv6ExtHdrDestOpt(nh=protocol, options=[PadN(optdata=bytes(60))])
    packet = ETHERNET / IPv6(src="2001:db8::1") / IPv6ExtHdrFragment(m=1) / options / bytes(24)
    whole = at(0, packet)
    for length in range(1, len(whole.data)):
        summary = meter([whole._replace(data=whole.data[:length])]).summary
        assert summary.flows + sum(summary.skipped.values()) == 1
