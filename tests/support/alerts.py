"""Alerts and notices for the tests of outputs."""

from dataclasses import replace

from nad_agent import kinds
from nad_agent.detectors.attacks import AE2, EBF
from nad_agent.incidents.alert import Alert, Direction, Phase, Severity, Traffic
from nad_agent.notices import Notice, Status

TIME = 1_767_323_045_000_000  # 2026-01-02 03:04:05 UTC

SCAN = Alert(
    incident_id="5f3a9c01d2e4",
    phase=Phase.START,
    kind=kinds.SCAN,
    title="port scan",
    severity=Severity.HIGH,
    direction=Direction.INTERNAL,
    time=TIME,
    first_seen=TIME - 1_200_000,
    last_seen=TIME - 1000,
    src_ip="192.168.1.7",
    dest_ip="192.168.1.1",
    proto="TCP",
    dest_port=None,
    community_id="1:LQU9qZlK+B5F3KDmev6m5PMibrg=",
    detectors=(EBF, AE2),
    score=0.98,
    evidence=("412 ports on 1 host in 1.2 s", "99% refused"),
    filter="host 192.168.1.7 and host 192.168.1.1",
    traffic=Traffic(412, 412, 409, 0, 0, 24_720, 22_086),
    interface="br-lan",
    vlans=(20,),
    src_mac="02:00:5e:10:00:07",
    src_name="hall camera",
    sources=("192.168.1.7",),
    targets=("192.168.1.1",),
    ports=("tcp/22", "tcp/23", "tcp/80"),
    open_ports=("192.168.1.1 tcp/22",),
    source_verified=True,
)
GUESSING_ENDS = replace(
    SCAN,
    incident_id="b7e1004c9a52",
    phase=Phase.END,
    kind=kinds.BRUTE_FORCE,
    title="password guessing",
    severity=Severity.MEDIUM,
    direction=Direction.INBOUND,
    src_ip="2001:db8:bad::1",
    dest_ip="2001:db8:1::22",
    dest_port=22,
    detectors=(EBF,),
    evidence=("96 short connections to port 22",),
    filter="host 2001:db8:bad::1 and port 22",
    interface=None,
    vlans=(),
    src_mac=None,
    src_name=None,
    dest_name="nas",
    sources=("2001:db8:bad::1", "2001:db8:bad::2"),
    targets=("2001:db8:1::22",),
    ports=("tcp/22",),
    open_ports=(),
    domains=("bad.example",),
)
LOST_INTERFACE = Notice(TIME, Status.INTERFACE_LOST, "interface wg0 is down; waiting for it")
HEARTBEAT = Notice(TIME, Status.HEARTBEAT, "packets=12 flows=3", {"packets": 12, "flows": 3})
NEW_DEVICE = Notice(
    TIME,
    Status.NEW_DEVICE,
    "hall camera is at 192.168.1.7",
    details={"mac": "02:00:5e:10:00:07", "name": "hall camera"},
)


def numbered(number):
    return replace(SCAN, incident_id=str(number))
