"""`state-format-1` was written by commit 5b0bd00.

It saw 1,200 handshakes of 20 ms with 192.168.1.200, and a scan, while its collector was away.
"""

import json
import shutil
from pathlib import Path

import pytest

from support.captures import pcap
from support.collectors import Rsyslog
from support.command import run_agent
from support.wire import Wire

SPOOL = "tcp-127.0.0.1-514.spool"


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(Path(__file__).with_name("state-format-1"), tmp_path / "state")


def test_its_baseline_shows_a_slowdown_that_a_new_sensor_takes_as_normal(tmp_path, state):
    wire = Wire()
    for number in range(500):
        client, rtt = f"192.168.1.{number % 39 + 1}", wire.random.gauss(0.2, 0.02)
        wire.connect(1000 + number / 5, client, ("192.168.1.200", 443), rtt).talk(500, -900).close()
    (tmp_path / "slow.pcap").write_bytes(pcap(wire.frames()))
    replay = ("-r", tmp_path / "slow.pcap", "--detectors", "wigner")
    assert run_agent(*replay).stdout == ""
    assert "latency change started" in run_agent(*replay, "--state-dir", state).stdout
    assert not list(state.glob("*.damaged"))


@pytest.mark.parametrize("has_same_url", [True, False])
def test_its_spool_reaches_the_collector_whole(tmp_path, state, has_same_url):
    lines = (state / SPOOL).read_text().splitlines()[1:]
    waiting = [json.loads(line[line.index("{") :]) for line in lines]
    (tmp_path / "empty.pcap").write_bytes(pcap([]))
    with Rsyslog(tmp_path, "tcp").start() as rsyslog:
        if has_same_url:
            (state / SPOOL).rename(state / SPOOL.replace("514", str(rsyslog.port)))
        options = ("--detectors", "none", "--state-dir", state, "--syslog", rsyslog.url)
        assert run_agent("-r", tmp_path / "empty.pcap", *options).returncode == 0
    assert rsyslog.events() == waiting != []
    assert not list(state.glob("*.spool"))
