"""Everyday traffic that has the size of an attack, but is served."""

import pytest

from support.captures import batch
from support.incidents import incidents_of
from support.wire import ACK, RST, SYN, Wire, outside

CLIENT, SERVER = "192.168.1.20", "192.168.1.5"
SSH_LOGIN = (-41, 41, -1088, 1432, 48, -600, 16, 44, -44, 60, -52, 140, -100, 308, -28, 112, -424)


def peers_are_dialled(wire):
    for number in range(500):
        peer = outside(wire.random.getrandbits(17)), 8333
        if wire.random.random() < 0.45:
            wire.connect(number / 3, CLIENT, peer, 0.09).talk(126, -150, 24, -900, 61, -3000)
        else:
            wire.probe(number / 3, CLIENT, peer, wire.random.choice([None, None, RST | ACK]))


def names_are_resolved(wire):
    for number in range(2500):
        client, size = (CLIENT, wire.fresh_port()), wire.random.randint(30, 60)
        wire.udp(number / 800, client, (SERVER, 53), size)
        wire.udp(number / 800 + 0.02, (SERVER, 53), client, size + wire.random.choice([16, 32, 90]))


def an_app_calls_its_service_at_the_start(wire):
    for number in range(25):
        connection = wire.connect(number / 8, CLIENT, (outside(9), 443), 0.09)
        connection.talk(600, -160, 50, wire.random.randint(520, 620), -430).close()


def a_backup_keeps_to_a_rate_limit(wire):
    for stream in range(8):
        connection = wire.connect(stream / 100, CLIENT, (outside(9), 443), 0.03)
        connection.talk(517, -3900, 80).talk(*[131_072] * 12, wait=0.5).close()


def a_site_is_mirrored(wire):
    time = 0
    for _ in range(600):
        page = round(300 + wire.random.lognormvariate(8.5, 1))
        connection = wire.connect(time, CLIENT, (SERVER, 80), 0.001)
        time = connection.talk(wire.random.randint(160, 200), -page).close() + 0.002


def a_file_is_fetched_in_ranges(wire):
    time = 0
    for number in range(200):
        digits = 2 * len(str(number * 65_536))
        connection = wire.connect(time, CLIENT, (SERVER, 80), 0.001)
        time = connection.talk(120 + digits, -260 - digits, -65_536).close() + 0.01


def a_script_runs_commands(wire):
    time = 0
    for _ in range(80):
        connection = wire.connect(time, CLIENT, (SERVER, 22), 0.001).talk(*SSH_LOGIN)
        time = connection.talk(120, -72, -wire.random.randint(90, 110), -176, 36, 60).close() + 0.2


def a_script_copies_files(wire):
    time = 0
    for _ in range(40):
        connection = wire.connect(time, CLIENT, (SERVER, 22), 0.001).talk(*SSH_LOGIN, 112, -72)
        connection.talk(44, -356, 68, -76, 68, -76, 84, -52, 9000, -68, 52, -68, 36, -124, 36, 60)
        time = connection.close() + 0.1


def sensors_idle_behind_one_address(wire):
    for number in range(150):
        connection = wire.connect(number / 100, CLIENT, (SERVER, 1883), 0.001).talk(30, -4, 14, -5)
        for _ in range(4):
            connection.talk(2, wait=60).talk(-2)


def sensors_idle_until_their_gateway_restarts(wire):
    for number in range(80):
        connection = wire.connect(number / 20, CLIENT, (SERVER, 1883), 0.001).talk(14, -4, 11, -5)
        for _ in range(5):
            connection.talk(2, wait=30).talk(-2)
        connection.close(160 - connection.time)


def a_camera_seeks_a_way_to_its_viewer(wire):
    for number in range(90):
        camera, viewer = (
            (CLIENT, 40_000 + number // 3),
            (outside(7), wire.random.randint(33_000, 60_000)),
        )
        for repeat in range(2):
            wire.udp(number * 6 + repeat / 50, camera, viewer, 24)


def mail_folders_idle(wire):
    for number in range(45):
        connection = wire.connect(number / 2, CLIENT, (outside(1), 993), 0.03)
        connection.talk(517, -4200, 80, -150, 70, -400, 50, -420, 40, -40)
        for _ in range(3):
            connection.talk(-45, wait=120)


def a_controller_is_polled_on_new_connections(wire):
    for number in range(3000):
        wire.connect(number / 50, CLIENT, (SERVER, 502), 0.001).talk(12, -29).close()


def a_mirror_shows_only_a_scanned_servers_answers(wire):
    for port in range(1, 1001):
        flags = SYN | ACK if port in (22, 80) else RST | ACK
        wire.tcp(port / 400, (SERVER, port), (outside(5), 61_000), flags, ack=77)


@pytest.mark.parametrize(
    "write",
    [
        peers_are_dialled,
        names_are_resolved,
        an_app_calls_its_service_at_the_start,
        a_backup_keeps_to_a_rate_limit,
        a_site_is_mirrored,
        a_file_is_fetched_in_ranges,
        a_script_runs_commands,
        a_script_copies_files,
        sensors_idle_behind_one_address,
        sensors_idle_until_their_gateway_restarts,
        a_camera_seeks_a_way_to_its_viewer,
        mail_folders_idle,
        a_controller_is_polled_on_new_connections,
        a_mirror_shows_only_a_scanned_servers_answers,
    ],
)
def test_raises_nothing(write):
    write(wire := Wire())
    assert [alerts[-1].title for alerts in incidents_of([batch(wire.frames())])] == []
