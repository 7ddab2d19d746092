"""A real DHCP server and a host that claims the gateway's address, in the test's own namespaces."""

import json
import socket
import subprocess
import time
from ipaddress import IPv4Address

from scapy.layers.dhcp import BOOTP, DHCP

from nad_agent.control.cli import main as nad_ctl
from nad_training.lab.link_frames import Station, arp_request
from support.collectors import require, wait_for
from support.live_agent import LiveAgent

GATEWAY = "10.1.0.1"
CAMERA, INTRUDER = bytes.fromhex("b827eb000001"), bytes.fromhex("020000000066")


def serve_leases(gateway, folder):
    require("dnsmasq")
    options = (
        "--no-daemon --conf-file=/dev/null --port=0 --no-ping --leasefile-ro --interface=lan0 "
        "--dhcp-range=10.1.0.100,10.1.0.199"
    )
    log = folder / "dnsmasq.log"
    with gateway.entered(), log.open("w") as output:
        server = subprocess.Popen(["dnsmasq", *options.split()], stderr=output)
    gateway.cleanup.callback(server.wait)
    gateway.cleanup.callback(server.terminate)
    wait_for(lambda: "IP range" in log.read_text())


def take_lease(host, mac, name):
    with host.socket(socket.SOCK_DGRAM) as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
        sock.settimeout(10)
        sock.bind(("", 68))
        options = [("message-type", "discover")]
        for _ in range(2):
            message = BOOTP(chaddr=mac, flags="B", xid=7) / DHCP(
                options=[*options, ("hostname", name), "end"]
            )
            sock.sendto(bytes(message), ("255.255.255.255", 67))
            address = BOOTP(sock.recv(1500)).yiaddr
            options = [
                ("message-type", "request"),
                ("requested_addr", address),
                ("server_id", GATEWAY),
            ]
    host.run(f"ip address add {address}/24 dev eth0")
    return address


def test_a_leased_device_is_named_and_a_claim_on_the_gateway_is_reported(site, tmp_path, capsys):
    camera, intruder = site.attach_to_bridge("lan0", GATEWAY, CAMERA, INTRUDER)
    serve_leases(site.gateway, tmp_path)
    state = tmp_path / "state"
    agent = LiveAgent(site.gateway, tmp_path, interfaces="lan0", state_dir=str(state)).start()
    address = take_lease(camera, CAMERA, "hallway-camera")
    camera.fetch(site.gateway, GATEWAY)
    own_address = take_lease(intruder, INTRUDER, "intruder")
    intruder.fetch(site.gateway, GATEWAY)

    with intruder.entered():
        sock = intruder.cleanup.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
    sock.bind(("eth0", 0))
    posing = Station(INTRUDER, IPv4Address(GATEWAY))
    for _ in range(8):
        sock.send(arp_request(posing, posing.ipv4, CAMERA))
        sock.send(arp_request(posing, posing.ipv4))
        time.sleep(1)
        if alerts := [event for event in agent.alerts() if "alert" in event]:
            break
    (alert,) = alerts or wait_for(agent.alerts)
    metadata = alert["alert"]["metadata"]
    assert (metadata["kind"], metadata["src_name"]) == (["spoofing"], ["intruder"])
    assert (alert["src_ip"], alert["dest_ip"]) == (own_address, GATEWAY)
    assert alert["ether"]["src_mac"] == INTRUDER.hex(":")
    assert metadata["source_verified"] == ["yes"]

    agent.stop()
    assert nad_ctl(["--state-dir", str(state), "devices", "--format", "json"]) == 0
    devices = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    (found,) = [device for device in devices if device["name"] == "hallway-camera"]
    assert (found["mac"], found["addresses"]) == (CAMERA.hex(":"), [address])
    assert found["vendor"] == "Raspberry Pi Foundation"
