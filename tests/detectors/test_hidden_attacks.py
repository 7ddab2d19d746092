"""Attacks that hide: behind another, behind one packet, by spreading and by going slowly."""

import struct

import pytest

from support.captures import batch
from support.incidents import incidents_of
from support.wire import ACK, PSH, RST, SYN, Wire, outside

ATTACKER, SERVER = "192.168.1.66", "192.168.1.5"


def last_alerts(wire):
    return [alerts[-1] for alerts in incidents_of([batch(wire.frames())])]


def blamed(wire):
    return sorted((alert.kind, alert.src_ip) for alert in last_alerts(wire))


def guess_ssh(wire, time, source, tries=1):
    connection = wire.connect(time, source, (SERVER, 22), rtt=0.002)
    connection.talk(-41, 23, -1080, 900, 48, -500, 16, 44, -44, 68, -52)
    for _ in range(tries):
        connection.talk(84).talk(-52, wait=2)
    return connection.close()


def flood_network(wire, rate, seconds):
    for number in range(rate * seconds):
        source, victim = outside(wire.random.getrandbits(17)), f"192.168.1.{1 + number % 254}"
        wire.probe(number / rate, source, (victim, 443), answer=None)


@pytest.mark.parametrize("flooded_port", [22, 80])
def test_guessing_beside_a_flood_on_the_same_host(flooded_port):
    wire = Wire()
    wire.syn_flood(0, (SERVER, flooded_port), count=40_000, rate=1000)
    for number in range(200):
        guess_ssh(wire, 5 + number * 0.15, ATTACKER)
    assert [(a.kind, a.src_ip == ATTACKER) for a in last_alerts(wire)] == [
        ("flood", False),
        ("brute_force", True),
    ]


def test_attacks_inside_a_flood_that_is_spread_over_their_network():
    wire = Wire()
    flood_network(wire, 2000, 25)
    wire.scan(5, "192.168.1.77", "192.168.1.9", range(1, 301), rate=50)
    for number in range(60):
        guess_ssh(wire, 3 + number * 0.3, ATTACKER)
    guessing, flood, scan = blamed(wire)
    assert (guessing, scan) == (("brute_force", ATTACKER), ("scan", "192.168.1.77"))
    assert flood[0] == "flood"


@pytest.mark.parametrize("opening", ["syn_ack", "from_victim"])
@pytest.mark.parametrize("flags", [ACK, PSH | ACK, SYN])
def test_one_packet_does_not_hide_a_flood(opening, flags):
    wire, attacker, victim = Wire(), ("203.0.113.8", 40_000), (SERVER, 443)
    if opening == "syn_ack":
        wire.tcp(0, attacker, victim, SYN | ACK, seq=9, ack=9)
    else:
        wire.tcp(0, victim, attacker, ACK, seq=9, ack=9)
    for number in range(12_000):
        wire.tcp(1 + number / 1500, attacker, victim, flags, seq=9, ack=9, size=40 * (flags & PSH))
    assert blamed(wire) == [("flood", attacker[0])]


def test_one_packet_from_the_victim_does_not_hide_a_udp_flood():
    wire, attacker, victim = Wire(), ("203.0.113.8", 40_000), (SERVER, 27_015)
    wire.udp(0, victim, attacker, 30)
    for number in range(20_000):
        wire.udp(1 + number / 4000, attacker, victim, 1024)
    assert blamed(wire) == [("flood", attacker[0])]


def test_one_packet_does_not_hide_a_scan():
    wire = Wire()
    for port in range(1, 501):
        attacker, victim, time = (ATTACKER, 50_000), (SERVER, port), port / 200
        wire.tcp(time, attacker, victim, SYN | ACK, seq=1, ack=1)
        wire.tcp(time + 0.001, attacker, victim, SYN, seq=5)
        wire.tcp(time + 0.002, victim, attacker, RST | ACK, ack=6)
    assert blamed(wire) == [("scan", ATTACKER)]


def test_a_capture_that_starts_with_a_reply_does_not_blame_the_server():
    wire = Wire()
    for number in range(8000):
        if number:
            wire.ip(number / 2000, (ATTACKER, SERVER), 1, struct.pack(">B7x", 8), 56)
        wire.ip(number / 2000 + 0.0001, (SERVER, ATTACKER), 1, bytes(8), 56)
    assert blamed(wire) == [("flood", ATTACKER)]


@pytest.mark.parametrize(("rate", "seconds"), [(2000, 12), (20_000, 3)])
@pytest.mark.parametrize("kind", ["flood", "reflection"])
def test_a_denial_spread_over_a_network_is_one_incident(kind, rate, seconds):
    wire = Wire()
    if kind == "flood":
        flood_network(wire, rate, seconds)
    for number in range(rate * seconds if kind == "reflection" else 0):
        reflector = outside(7 * wire.random.randrange(3000)), 123
        victim = f"192.168.1.{wire.random.randint(1, 254)}", wire.fresh_port()
        wire.udp(number / rate, reflector, victim, 468)
    [alert] = last_alerts(wire)
    assert (alert.kind, len(alert.targets)) == (kind, 32)


@pytest.mark.parametrize(("sources", "gap"), [(20, 0.5), (50, 8), (300, 2)])
def test_guessing_from_many_sources_is_one_incident(sources, gap):
    wire = Wire()
    for number in range(300):
        guess_ssh(wire, number * gap, outside(397 * (number % sources)))
    [alert] = last_alerts(wire)
    assert (alert.kind, alert.dest_ip) == ("brute_force", SERVER)
    assert len(alert.sources) == min(sources, 32)


@pytest.mark.parametrize("gap", [90, 400])
def test_slow_guessing_is_one_incident(gap):
    wire = Wire()
    for number in range(100):
        guess_ssh(wire, gap * (number + wire.random.random() / 2), "203.0.113.8", tries=2)
    assert blamed(wire) == [("brute_force", "203.0.113.8")]


def test_many_guesses_in_a_few_connections():
    wire = Wire()
    for number in range(9):
        guess_ssh(wire, number * 4, ATTACKER, tries=6)
    assert blamed(wire) == [("brute_force", ATTACKER)]


@pytest.mark.parametrize("gap", [30, 120])
def test_a_slow_sweep_that_rests_for_an_hour_is_one_incident(gap):
    wire = Wire()
    for number in range(900):
        host = f"10.0.{wire.random.randrange(64)}.{wire.random.randint(1, 254)}"
        wire.probe(gap * number + 3600 * (number > 600), ATTACKER, (host, 445), answer=None)
    assert blamed(wire) == [("scan", ATTACKER)]
