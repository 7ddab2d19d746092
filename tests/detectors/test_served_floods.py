"""Floods that the victim keeps up with. Their honest twins are among the look-alikes."""

import pytest

from support.captures import batch
from support.incidents import incidents_of
from support.wire import Wire

ATTACKER, VICTIM = "192.168.1.66", "192.168.1.5"


def made_up_names(wire, port=None):
    for number in range(30_000):
        client = ATTACKER, port or wire.fresh_port()
        wire.udp(number / 1500, client, (VICTIM, 53), 42)
        wire.udp(number / 1500 + 0.0004, (VICTIM, 53), client, 42)


def made_up_names_from_one_socket(wire):
    made_up_names(wire, port=40_000)


def junk_at_a_name_server(wire):
    for number in range(4000):
        client = ATTACKER, wire.fresh_port()
        wire.udp(number / 700, client, (VICTIM, 53), 800)
        wire.udp(number / 700 + 0.0004, (VICTIM, 53), client, 12)


def messages_on_many_connections(wire):
    for number in range(20):
        connection = wire.connect(number / 1000, ATTACKER, (VICTIM, 1883), 0.001).talk(26, -4)
        connection.talk(*[110] * 600, wait=0.01)


def answered_pings(wire):
    for number in range(6000):
        wire.ping(number / 300, ATTACKER, VICTIM, answered=True)


@pytest.mark.parametrize(
    "write",
    [
        made_up_names,
        made_up_names_from_one_socket,
        junk_at_a_name_server,
        messages_on_many_connections,
        answered_pings,
    ],
)
def test_is_one_flood(write):
    write(wire := Wire())
    ends = [alerts[-1] for alerts in incidents_of([batch(wire.frames())])]
    assert [(end.kind, end.src_ip, end.dest_ip) for end in ends] == [("flood", ATTACKER, VICTIM)]
