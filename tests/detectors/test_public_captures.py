"""The shipped models on captures that other people made."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from nad_agent.settings import SensorSettings
from nad_training.corpus.cases import tapped
from nad_training.corpus.catalogue import read_catalogue
from nad_training.corpus.recording import Recording
from nad_training.evaluation.trials import incidents_in, mistakes, replay_all
from nad_training.lab import home_week
from nad_training.lab.dice import Dice
from support.captures import pcap, port_scan
from support.command import NAD_AGENT, run_agent


def events(capture, *options):
    run = run_agent("--pcap", capture, "--format", "json", *options)
    assert run.returncode == 0
    return [json.loads(line) for line in run.stdout.splitlines()]


@pytest.mark.parametrize("detectors", ["ebf,ae2,wigner", "ebf", "ae2"])
def test_port_scan_is_one_incident(shared, detectors):
    capture = shared / "data/traffic/unipi-students/portscan-1-10000.pcap.gz"
    alerts = events(capture, "--detectors", detectors)
    facts = [(a["src_ip"], a["alert"]["metadata"]) for a in alerts]
    assert {(source, *told["kind"]) for source, told in facts} == {("192.168.1.7", "scan")}
    assert [told["phase"] for _, told in facts].count(["start"]) == 1
    assert events(capture, "--detectors", "none") == []


def test_web_browsing_raises_nothing(shared):
    assert events(shared / "data/cicflowmeter/web-browsing.pcap.gz") == []


@pytest.mark.parametrize("tap", ["whole", "lossy", "outward", "inward", "late"])
def test_benign_captures_stay_quiet_on_a_poor_tap(shared, tap):
    benign = [e for e in read_catalogue(shared / "data/traffic", "train") if not e.truth.family]
    assert len(benign) == 120
    raised = [
        (entry.path.name, alerts[0].title, alerts[0].detectors)
        for entry in benign
        for alerts in incidents_in(
            [tapped(Recording.read(entry.path), tap, Dice("not trained on")).frames],
            SensorSettings(),
        )
    ]
    assert len(raised) <= 2, raised
    assert all("wigner" not in detectors for *_, detectors in raised)


def test_loud_and_slow_attacks_are_found_as_their_kind(shared):
    loud = [e for e in read_catalogue(shared / "data/study") if e.path.parent.name == "loud"]
    outcomes = replay_all(loud, {"all": SensorSettings()}, jobs=1)["all"]
    assert (len(outcomes), mistakes(outcomes)) == (11, [])


def test_honest_captures_raise_nothing(shared):
    benign = [e for e in read_catalogue(shared / "data/study") if not e.truth.family]
    outcomes = replay_all(benign, {"all": SensorSettings()}, jobs=1)["all"]
    assert (len(outcomes), mistakes(outcomes)) == (149, [])


def test_cases_with_a_known_answer(shared):
    command = [sys.executable, shared / "tools/check_cases.py", shared / "data/cases/cases.csv"]
    options = ["--group", "hiding", "blame", "rhythm", "--agent", shlex.join(NAD_AGENT)]
    verdict = json.loads(subprocess.check_output([*command, *options]).splitlines()[-1])
    assert (verdict["cases"], verdict["wrong"]) == (29, [])


def test_week_of_thirty_devices_stays_quiet():
    week = Recording.of(home_week(seed=987_654).packets)
    assert len(incidents_in([week.frames], SensorSettings())) <= 1


def test_onnxruntime_keeps_no_telemetry(tmp_path):
    """With telemetry on, it stores a device id and its queue of reports under the home folder."""
    (home := tmp_path / "home").mkdir()
    (capture := tmp_path / "scan.pcap").write_bytes(pcap(port_scan()))
    run = run_agent("--pcap", capture, env={"HOME": str(home), "PATH": os.environ["PATH"]})
    assert "port scan" in run.stdout
    assert list(home.iterdir()) == []
