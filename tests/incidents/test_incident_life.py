from ipaddress import ip_network

import pytest

from nad_agent import kinds
from nad_agent.detectors import detector_names
from nad_agent.detectors.attacks import AE2, EBF
from nad_agent.incidents import tracker
from nad_agent.incidents.alert import Direction, Phase, Severity
from nad_agent.policy import AllowRule, Policy
from support.captures import START, Metering, batch
from support.incidents import incidents_of
from support.wire import ACK, SYN, Wire

SCANNER, TARGET = "192.168.1.7", "192.168.1.1"


def scans(*starts, source=SCANNER):
    wire = Wire()
    for start in starts:
        wire.scan(start, source, TARGET)
    return wire.frames()


def seconds(time):
    return time / 1e6 - START


def test_alert_says_who_whom_since_when_and_how_much():
    [[start, end]] = incidents_of([batch(scans(10), ("lan0",))])
    assert 10 < seconds(start.time) < 12
    assert (seconds(end.first_seen), round(seconds(end.last_seen), 2)) == (10, 12)
    assert end.evidence == (
        "1,000 ports on 1 host in 2.0 s",
        "100% refused",
        "1,000 packets in 1,000 flows",
    )
    assert (end.src_mac, end.dest_mac) == ("02:00:c0:a8:01:07", "02:00:c0:a8:01:01")
    assert (end.interface, end.detectors) == ("lan0", (EBF, AE2))


def test_incident_ends_after_five_quiet_minutes_and_the_next_has_another_id():
    first, second = incidents_of([batch(scans(0, 1000))])
    assert first[-1].phase is Phase.END
    assert 300 < seconds(first[-1].time) < 305
    assert first[0].incident_id != second[0].incident_id


def test_idle_link_still_starts_and_ends_an_incident():
    wire = Wire()
    wire.scan(0, SCANNER, TARGET, rate=10_000)
    run = Metering(detector_names()).feed(wire.frames())
    assert run.alerts == []
    run.sensor.tick((START + 2) * 10**6)
    assert [alert.phase for alert in run.alerts] == [Phase.START]
    run.sensor.tick((START + 400) * 10**6)
    assert [alert.phase for alert in run.alerts] == [Phase.START, Phase.END]


def test_incident_keeps_its_dates_when_the_clock_is_set_back():
    wire = Wire()
    wire.scan(5000, SCANNER, TARGET)
    wire.udp(5010, ("10.0.0.1", 5), ("10.0.0.2", 5), 1)
    later = Wire()
    later.udp(0, ("10.0.0.1", 5), ("10.0.0.2", 5), 1)
    [alerts] = incidents_of([batch(wire.frames() + later.frames())])
    assert (seconds(alerts[-1].first_seen), round(seconds(alerts[-1].last_seen))) == (5000, 5002)


def test_long_attack_gets_few_updates_with_growing_totals():
    [alerts] = incidents_of([batch(scans(*range(0, 7200, 120)))])
    totals = [alert.traffic.flows for alert in alerts]
    assert 3 <= len(alerts) <= 7
    assert totals == sorted(totals)
    assert totals[-1] == 60_000


@pytest.mark.parametrize(
    ("home", "direction", "severity"),
    [
        ("192.168.1.0/24", Direction.INTERNAL, Severity.HIGH),
        ("192.168.1.7/32", Direction.OUTBOUND, Severity.HIGH),
        ("192.168.1.1/32", Direction.INBOUND, Severity.LOW),
        ("10.0.0.0/8", Direction.EXTERNAL, Severity.MEDIUM),
    ],
)
def test_home_networks_set_direction_and_severity(home, direction, severity):
    [alerts] = incidents_of([batch(scans(0))], policy=Policy((ip_network(home),)))
    assert {(alert.direction, alert.severity) for alert in alerts} == {(direction, severity)}
    assert (alerts[0].src_mac is None) == (direction in (Direction.INBOUND, Direction.EXTERNAL))


def test_lone_background_scan_is_raised_when_it_finds_a_port():
    wire = Wire()
    wire.scan(0, "203.0.113.9", TARGET, rate=50)
    wire.probe(10.001, "203.0.113.9", (TARGET, 8080), answer=SYN | ACK)
    [alerts] = incidents_of([batch(wire.frames())])
    assert [alert.severity for alert in alerts] == [Severity.LOW, Severity.MEDIUM, Severity.MEDIUM]


def test_background_scans_make_one_incident_a_day():
    wire = Wire()
    for hour in range(0, 60, 2):
        wire.scan(hour * 3600, f"203.0.113.{hour + 1}", TARGET, range(1, 100))
    incidents = incidents_of([batch(wire.frames())])
    assert [round(seconds(alerts[0].time) / 3600) for alerts in incidents] == [0, 24, 48]


@pytest.mark.parametrize(
    ("rule", "is_silenced"),
    [
        (AllowRule(sources=(ip_network(SCANNER),)), True),
        (AllowRule(macs=("02:00:c0:a8:01:07",), kinds=(kinds.SCAN,)), True),
        (AllowRule(destinations=(ip_network("192.168.1.0/30"),)), True),
        (AllowRule(sources=(ip_network(SCANNER),), kinds=(kinds.FLOOD,)), False),
        (AllowRule(sources=(ip_network("fd00::/8"),)), False),
        (AllowRule(ports=(22,)), False),
    ],
)
def test_allow_list_silences_only_what_it_names(rule, is_silenced):
    run = Metering(detector_names(), policy=Policy(allow=(rule,))).feed(scans(0)).finish()
    assert run.summary.incidents == (not is_silenced)
    assert run.summary.silenced_findings > 0 or not is_silenced


def test_own_traffic_is_metered_but_never_alerts():
    wire = Wire()
    for number in range(5000):
        wire.udp(number / 5000, (SCANNER, wire.fresh_port()), (TARGET, 514), 600)
    assert incidents_of([batch(wire.frames())])
    run = Metering(detector_names(), own_traffic=((SCANNER, TARGET, 514),))
    run.feed(wire.frames()).finish()
    assert (run.summary.flows, run.alerts) == (5000, [])


def test_too_many_incidents_end_the_quietest_early(monkeypatch):
    monkeypatch.setattr(tracker, "MAX_INCIDENTS", 5)
    wire = Wire()
    for number in range(20):
        wire.scan(5 * number, f"192.168.3.{number}", f"192.168.4.{number}", range(1, 200))
    run = Metering(detector_names()).feed(wire.frames()).finish()
    assert (run.summary.incidents, run.summary.evicted_incidents) == (20, 15)
    assert sum(alert.phase is Phase.END for alert in run.alerts) == 20
