"""Profiles: what is saved of them, and their bounds."""

import zlib

import msgspec
import numpy as np
import pytest

from nad_agent.detectors.habits.detector import HabitsDetector
from nad_agent.detectors.habits.profiles import KNOWN
from nad_agent.incidents.alert import Phase
from nad_agent.state.saved import load_state, save_state, state_path
from nad_training.lab.household import DAY, HOUR
from nad_training.lab.sessions import Manner
from nad_training.lab.takeovers import SWARM_NETWORK, check_in
from support.command import run_agent
from support.homes import CLOUD, LATER, PLUG, SITES, Home, address, watch

FORMAT = HabitsDetector.state_format


def replay(home, folder):
    capture = home.saved(folder.with_suffix(".pcap"))
    run = run_agent("--pcap", capture, "--detectors", "habits", "--state-dir", folder)
    assert run.returncode == 0, run.stderr
    return run


def infected(start=LATER):
    home = Home().with_plug(start=start, stop=start + 2 * HOUR)
    home.poll(PLUG, "api.plugmaker.com", CLOUD + 1, start, start + 2 * HOUR, period=30)
    check_in(home, PLUG, start + 60, count=60, period=60)
    return home


def test_a_profile_and_its_open_incident_survive_restarts(tmp_path):
    assert replay(infected(), tmp_path / "fresh").stdout == ""
    replay(Home().with_plug(stop=LATER), tmp_path / "state")
    for start in (LATER, LATER + 2 * HOUR):
        told = replay(infected(start), tmp_path / "state").stdout
        assert told.count(" started: ") == 1
        assert f"check-ins with a stranger started: {address(PLUG)} -> 203.0.113.66" in told


def test_the_state_folder_holds_peers_only_as_keyed_hashes(tmp_path):
    home = Home().with_plug()
    home.browse(PLUG + 1, 0, DAY, sites=50)
    home.poll(PLUG + 1, None, SITES - 1, period=20 * HOUR)
    keys = []
    for folder in (tmp_path / "one", tmp_path / "other"):
        replay(home, folder)
        keys.append({*np.frombuffer(load_state(folder, FORMAT).known, KNOWN)["key"].tolist()})
    assert len(keys[0]) > 100
    assert keys[0].isdisjoint(keys[1])
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    profiles = zlib.decompress(files[state_path(folder, FORMAT)].partition(b"\n")[2])
    for peer in (CLOUD, SITES - 1):
        assert peer.to_bytes(4) not in profiles
        assert peer.to_bytes(4, "little") not in profiles
    assert b"plugmaker" not in profiles
    # The plug's polls are a lead, and as such may be in the history.
    for content in (profiles, *files.values()):
        assert b"www.site" not in content
        assert b"198.19." not in content
        assert address(SITES - 1).encode() not in content


@pytest.mark.parametrize("field", ["profiles", "known"])
def test_tables_that_do_not_agree_are_set_aside(tmp_path, field):
    state = watch(Home().with_plug())[0].detectors[-1].export_state()
    fields = msgspec.structs.asdict(state) | {field: b"\xff" * 5 * KNOWN.itemsize}
    (folder := tmp_path / "state").mkdir()
    save_state(folder, FORMAT, fields)
    assert "learning anew" in replay(infected(), folder).stderr


def test_a_crowd_neither_grows_the_profiles_nor_hides_a_bot():
    home = Home().with_plug()
    check_in(home, PLUG, LATER, count=60, period=120, domain="gate.evil-example.ru")
    for number in range(60):
        times, peers = LATER - HOUR + np.arange(2500) * 4.0, number * 2500 + np.arange(2500)
        home.call(times, PLUG + 300 + number, SWARM_NETWORK + peers, manner=Manner.DATAGRAMS)
    for number in range(5000):
        home.call(LATER - 900 + number, 0x0A000001 + number, CLOUD, manner=Manner.DATAGRAMS)
    sensor, alerts = watch(home)
    assert [alert.src_ip for alert in alerts if alert.phase is Phase.START] == [address(PLUG)]
    assert sensor.summary().shed["habits_profile_entries"] > 0
    assert len(msgspec.msgpack.encode(sensor.detectors[-1].export_state())) < 5_000_000


def test_busy_devices_do_not_keep_a_quiet_one_from_learning():
    home = Home().with_plug()
    for number in range(110):
        times, peers = 2 * HOUR + 9 + np.arange(1000) / 2, number * 1000 + np.arange(1000)
        home.call(times, PLUG + 300 + number, SWARM_NETWORK + peers, manner=Manner.DATAGRAMS)
    home.poll(PLUG, "store.backups.com", CLOUD + 1, 2.5 * HOUR, period=DAY, sent=1000)
    home.poll(PLUG, "store.backups.com", CLOUD + 1, LATER, LATER + HOUR, period=60)
    assert watch(home)[1] == []
