"""The `lan` detector, on lab links, on public captures and with tcpdump."""

import re
import struct
import subprocess
from ipaddress import IPv4Address

import pytest

from nad_agent.incidents.alert import Severity
from nad_agent.policy import AllowRule, Policy
from nad_agent.settings import SensorSettings
from nad_training.corpus.catalogue import read_catalogue
from nad_training.evaluation.trials import mistakes, replay_all
from nad_training.lab import link_frames as frames
from nad_training.lab.link import Link
from nad_training.lab.link_frames import Station
from nad_training.lab.link_recipes import LINK_SCENARIOS, generate_link, poison
from support.captures import pcap
from support.link import converse, frames_of, internet, mac, watch

ATTACKS = [name for name in LINK_SCENARIOS if generate_link(name, 0).attack]
HOUR, DAY = 3600, 86_400


@pytest.fixture
def link():
    return Link("attacks")


def joined(link, *names):
    stations = [link.new_station(name) for name in names]
    for station in stations:
        link.join(0, station)
    return stations


def sweep(link, time, asker):
    for number in range(100):
        link.send(time + number / 100, frames.arp_request(asker, link.router.ipv4 + 100 + number))


def in_vlan(frame):
    return frame[:12] + b"\x81\0\0\7" + frame[12:]


def in_vxlan(frame):
    ends = (Station(bytes([2, 0, 0, 0, 0, n]), IPv4Address(f"192.0.2.{n}")) for n in (1, 2))
    header = struct.pack(">4H2I", 50_000, 4789, 16 + len(frame), 0, 8 << 24, 5 << 8)
    return frames.ipv4_frame(*ends, 17, header + frame)


def blamed(watched):
    return [(each.kind, each.src_mac) for each in watched.incidents]


@pytest.mark.parametrize("name", LINK_SCENARIOS)
def test_each_attack_is_one_incident_and_honest_events_are_none(name):
    for seed in range(3):
        link = generate_link(name, seed)
        found = [(each.kind, each.src_mac, each.src_ip) for each in watch(link).incidents]
        if attack := link.attack:
            attacker = attack.attacker_mac and attack.attacker_mac.hex(":")
            assert found == [(attack.kind, attacker, str(attack.parties[0]))]
        else:
            assert not found


@pytest.mark.parametrize("name", ATTACKS)
def test_batch_size_changes_no_alert_and_no_device(name):
    link = frames_of(generate_link(name, 4))
    whole, single = watch(link), watch(link, batch_size=1)
    assert whole.alerts == single.alerts != []
    assert whole.records == single.records


@pytest.mark.parametrize("wrap", [bytes, in_vlan, in_vxlan])
@pytest.mark.parametrize("name", ATTACKS)
def test_the_filter_selects_the_attack(name, wrap):
    link = generate_link(name, 5)
    captured = [f._replace(data=(data := wrap(f.data)), wire=len(data)) for f in frames_of(link)]
    (alert,) = watch(captured).incidents
    command = ["tcpdump", "-nttr-", alert.filter]
    printed = subprocess.run(command, input=pcap(captured), capture_output=True, check=True).stdout
    times = [round(float(time) * 1e6) for time in re.findall(rb"(?m)^[\d.]+", printed)]
    assert sum(time >= link.attack.start for time in times) >= alert.traffic.packets_to_victim / 2
    assert 0 < len(times) < len(captured)
    assert alert.vlans == ((7,) if wrap is in_vlan else ())


def test_public_captures(shared):
    entries = read_catalogue(shared / "data/study", "study")
    chosen = [each for each in entries if each.source == "lan" or "iti-ics" in each.path.name]
    assert sum(each.truth.tier == "core" for each in chosen) == 17
    assert not mistakes(replay_all(chosen, {"lan": SensorSettings(("lan",))}, 1)["lan"])


def test_spoofing_says_whose_address_and_who_was_told(link):
    camera, laptop = joined(link, "camera", "laptop")
    poison(link, range(100, 120, 2), camera, laptop, "reply")
    (alert,) = watch(link).incidents
    assert (alert.severity, alert.src_name, alert.source_verified) == (
        Severity.HIGH,
        "camera",
        True,
    )
    assert (alert.dest_ip, alert.dest_mac) == ("192.168.0.1", mac(link.router))
    assert alert.evidence == (
        f"{mac(camera)} claims the gateway's address 192.168.0.1, "
        f"which belongs to {mac(link.router)}",
        "it also claims 192.168.0.3 (laptop)",
        "it told 192.168.0.3 (laptop), 192.168.0.1",
        "20 forged claims in 18.0 s",
    )


@pytest.mark.parametrize("gap", [0.1, 1, 2, 3])
@pytest.mark.parametrize("manner", ["reply", "announcement"])
@pytest.mark.parametrize("is_stranger", [False, True])
def test_a_claim_on_a_silent_gateway_is_reported_within_ten_seconds(link, gap, manner, is_stranger):
    attacker, victim = joined(link, "attacker", "victim")
    attacker = link.new_station() if is_stranger else attacker
    poison(link, [1000 + gap * number for number in range(100)], attacker, victim, manner)
    first = watch(link).alerts[0]
    assert first.src_mac == mac(attacker)
    assert first.time - link.attack.start <= 10**7


@pytest.mark.parametrize(("start", "seconds"), [(5, 8), (1000, 12)])
def test_a_gateway_that_only_gave_a_lease_is_an_owner(link, start, seconds):
    link.lease(0, link.new_station())
    posing = link.router._replace(mac=link.new_mac())
    link.announce(start, posing, times=seconds, gap=1)
    assert blamed(watch(link)) == [("spoofing", mac(posing))]


def test_the_owner_is_remembered_over_a_restart(link, tmp_path):
    attacker, victim = joined(link, "attacker", "victim")
    watch(link, state=tmp_path)
    later = Link("later", epoch=link.epoch + 600)
    poison(later, range(0, 20, 2), attacker, victim, "reply")
    assert not watch(later).alerts
    assert blamed(watch(later, state=tmp_path)) == [("spoofing", mac(attacker))]


def test_claims_on_an_address_without_an_owner_are_a_lead(link):
    rig, peer = joined(link, "rig", "peer")
    for time in range(10, 30, 2):
        link.send(time, frames.arp_reply(rig._replace(ipv4=rig.ipv4 + 50), peer))
    watched = watch(link)
    assert not watched.alerts
    assert [(each.kind, each.src_name) for each in watched.sensor.leads()] == [("spoofing", "rig")]


def test_made_up_senders_that_claim_one_address_are_one_incident(link):
    (victim,) = joined(link, "victim")
    for number in range(2000):
        link.send(
            10 + number / 50, frames.arp_reply(link.router._replace(mac=link.new_mac()), victim)
        )
    assert blamed(watch(link)) == [("spoofing", None)]


def test_one_address_in_two_vlans_is_no_dispute(link):
    for time in range(200):
        for vlan in 1, 2:
            frame = frames.arp_request(
                link.router._replace(mac=bytes([0, vlan * 9]) * 3), link.router.ipv4
            )
            link.send(time, frame[:12] + bytes([0x81, 0, 0, vlan]) + frame[12:])
    assert not watch(link).alerts


def test_a_laptop_that_answers_on_both_interfaces_is_no_spoofer(link):
    wired, wireless = joined(link, "laptop", "laptop")
    for time in range(10, 600, 10):
        link.resolve(time, link.router, wired, wired._replace(mac=wireless.mac))
        link.resolve(time + 1, link.router, wireless, wireless._replace(mac=wired.mac))
        link.resolve(time + 2, wireless._replace(mac=wired.mac), link.router)
    assert not watch(link).alerts


def test_a_router_is_not_blamed_for_a_sweep_through_it(link):
    link.send(0, frames.ipv4_frame(internet(link), link.new_station(), 17, b"\0\1\0\1\0\x08\0\0"))
    sweep(link, 0.1, link.router)
    assert not watch(link).alerts


def test_a_host_with_a_public_address_is_no_router():
    link = Link("public", router=int(IPv4Address("203.0.113.1")))
    converse(link, 0, host := link.new_station(), internet(link))
    sweep(link, 5, host)
    (alert,) = watch(link).incidents
    assert (alert.src_mac, alert.severity, alert.direction) == (mac(host), Severity.LOW, "internal")


def test_regular_sweeps_become_a_lead_until_they_break_their_pattern(link, tmp_path):
    (hub,) = joined(link, "hub")
    for hour in range(1, 6):
        sweep(link, hour * HOUR, hub)
    watched = watch(link, state=tmp_path)
    assert len(watched.incidents) == 2
    assert [(each.kind, each.src_name) for each in watched.sensor.leads()] == [("scan", "hub")]
    for hours, count in (6, 0), (40, 1):
        later = Link("later", epoch=link.epoch + hours * HOUR)
        sweep(later, 0, hub)
        assert len(watch(later, state=tmp_path).incidents) == count


def test_a_port_scan_joins_the_sweep_before_it(link):
    scanner, target = joined(link, "scanner", "target")
    sweep(link, 10, scanner)
    for port in range(1, 1001):
        for ends, ports, flags in (
            ((scanner, target), (40_000, port), 2),
            ((target, scanner), (port, 40_000), 20),
        ):
            segment = struct.pack(">HHIIBBHI", *ports, 7, 8 * (flags > 2), 0x50, flags, 1024, 0)
            link.send(20 + port / 500 + flags / 1e5, frames.ipv4_frame(*ends, 6, segment))
    watched = watch(link, detectors=None)
    (last,) = watched.incidents
    assert (watched.alerts[0].title, watched.alerts[0].severity) == ("ARP sweep", Severity.LOW)
    assert (last.title, last.severity, last.src_name) == ("port scan", Severity.HIGH, "scanner")


def test_a_sweep_can_be_allowed_by_mac_address(link):
    sweep(link, 0, scanner := link.new_station())
    assert not watch(link, policy=Policy(allow=(AllowRule(macs=(mac(scanner),)),))).alerts


def test_the_established_server_is_remembered_and_can_be_overruled(link, tmp_path):
    (rogue,) = joined(link, "rogue")
    watch(link, state=tmp_path)
    later = Link("later", epoch=link.epoch + DAY)
    later.lease(0, client := link.new_station(), rogue, router=rogue)
    assert not watch(later, policy=Policy(dhcp_servers=(mac(rogue),))).alerts
    assert blamed(watch(later, policy=Policy(dhcp_servers=("192.168.0.1",)))) == [
        ("rogue_server", mac(rogue))
    ]
    later.lease(0.01, client)
    (unsure,), (sure,) = watch(later).incidents, watch(later, state=tmp_path).incidents
    assert (unsure.sources, unsure.severity) == ((str(rogue.ipv4), "192.168.0.1"), Severity.MEDIUM)
    assert (sure.sources, sure.severity) == ((str(rogue.ipv4),), Severity.HIGH)
    assert not watch(later, policy=Policy(dhcp_servers=(mac(rogue), "192.168.0.1"))).alerts


def test_handing_dhcp_over_to_another_device_is_quiet(link):
    server, _ = joined(link, "pi-hole", "laptop")
    link.live(server, 10, 3 * HOUR)
    for time in range(HOUR, 3 * HOUR, 600):
        link.join(time, link.new_station(), server)
        converse(link, time + 5, server, internet(link))
    assert not watch(link).alerts


@pytest.mark.parametrize(("sender", "lifetime", "count"), [(0, 1800, 1), (0, 0, 0), (1, 1800, 0)])
def test_a_first_ipv6_router_must_be_the_ipv4_router(link, sender, lifetime, count):
    (host,) = joined(link, "host")
    for time in range(10, 3 * HOUR, 300):
        converse(link, time, host, internet(link))
        if time > 2 * HOUR:
            advertiser = (host, link.router)[sender]
            link.send(time + 1, frames.router_advertisement(advertiser, "fd00::", lifetime))
    assert blamed(watch(link)) == [("rogue_server", mac(host))] * count


def test_a_flood_of_routers_is_a_few_incidents_and_spares_the_real_one(link):
    for time in range(0, HOUR + 100, 30):
        link.send(time, frames.router_advertisement(link.router, "fd00::"))
    for number in range(3000):
        forged = Station(link.new_mac(), IPv4Address(number + 1))
        link.send(HOUR + 1 + number / 50, frames.router_advertisement(forged, f"fd01:{number:x}::"))
    ((kind, source),) = blamed(watch(link))
    assert kind == "rogue_server"
    assert source != mac(link.router)


def test_a_rogue_server_is_found_amid_a_starvation(link):
    (rogue,) = joined(link, "rogue")
    for number in range(20_000):
        client = link.new_station()
        link.send(HOUR + number / 1000, frames.dhcp_request(client, frames.DISCOVER))
        link.send(
            HOUR + number / 1000, frames.dhcp_reply(link.router, client, frames.OFFER, link.router)
        )
    link.lease(HOUR + 15, link.new_station(), rogue, router=rogue)
    assert blamed(watch(link)) == [("starvation", None), ("rogue_server", mac(rogue))]
