"""`build-models`, `evaluate` and `adapt`, at a small size."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

from nad_agent.api import analyse
from nad_agent.detectors.attacks import MODELS
from nad_agent.detectors.attacks.features import feature_matrix
from nad_training.cli import main
from nad_training.corpus import cases
from nad_training.corpus.catalogue import Truth, matches_rule, read_catalogue
from nad_training.corpus.recording import Recording, snapshots_of
from nad_training.evaluation.judge import Claim, score
from nad_training.shipped import adaptation
from nad_training.shipped.site import read_site
from nad_training.shipped.validation import source_folds
from support.captures import pcap
from support.command import NAD_AGENT
from support.tables import nad_train
from support.wire import Wire

RECIPES = ("syn_scan", "syn_flood", "udp_reflection", "slowloris", "ssh_guessing", "browsing")


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    nad_train("lab", "--seed", 4242, "--scenario", *RECIPES, out=folder)
    return folder


@pytest.fixture
def small_lab(monkeypatch):
    monkeypatch.setattr(cases, "SCENARIOS", {name: cases.SCENARIOS[name] for name in RECIPES})


def saved(wire, path):
    path.write_bytes(pcap(wire.frames()))
    return path


def test_build_is_repeatable_and_the_agent_runs_the_result(captures, tmp_path, small_lab):
    command = ("build-models", "--data", captures, "--lab-count", 4, "--steps", 300, "--jobs", 1)
    metrics = nad_train(*command, out=tmp_path / "a")
    nad_train(*command, out=tmp_path / "b")
    assert all(metrics["rows"].values())
    for name in ("ebf.onnx", "ae2.onnx", "manifest.json"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    found = analyse(captures / "syn_scan-4242.pcap", detectors="ebf", models=tmp_path / "a")
    assert [incident.kind for incident in found.incidents] == ["scan"]


def test_evaluate_agrees_with_the_reference_judge(shared, captures, tmp_path):
    manifest = captures / "manifest.csv"
    ours = nad_train("evaluate", manifest, "--split", "train", "--jobs", 1, out=tmp_path)["scores"]
    judge = [sys.executable, shared / "tools/judge_alerts.py", manifest, "--split", "train"]
    printed = subprocess.check_output([*judge, "--agent", shlex.join(NAD_AGENT)], text=True)
    theirs = json.loads(printed.splitlines()[-1])
    common = theirs.keys() & ours["all three"].keys()
    assert len(common) >= 6
    assert {key: ours["all three"][key] for key in common} == {key: theirs[key] for key in common}
    assert ours["wigner"]["core_found"] == 0 < ours["rate rule"]["core_found"]


def test_incident_is_false_if_early_unrelated_or_blaming_the_victim():
    truth = Truth("scan", "core", 100, frozenset("av"), frozenset("v"))
    wrong = [
        Claim(99, "a", "v", "scan"),
        Claim(101, "x", "y", "scan"),
        Claim(101, "v", "a", "scan"),
    ]
    result = score([(truth, wrong), (truth, [Claim(103, "a", "x", "flood")]), (Truth(), wrong[:1])])
    assert (result.core, result.core_found, result.core_right_kind) == (2, 1, 0)
    assert (result.false_incidents, result.median_delay_s) == (4, 3)


@pytest.mark.parametrize(
    ("rule", "count"),
    [("all", 3), ("host=10.0.0.1", 2), ("host=10.0.0.0/30&port!=22", 1), ("proto=udp", 1)],
)
def test_attack_rules(tmp_path, rule, count):
    wire = Wire()
    wire.probe(0, "10.0.0.1", ("10.0.1.1", 22))
    wire.probe(1, "10.0.1.1", ("10.0.0.1", 80))
    wire.udp(2, ("fd00::1", 5), ("fd00::2", 22), 10)
    flows = snapshots_of(Recording.read(saved(wire, tmp_path / "c.pcap")))["flow"]
    assert matches_rule(rule, flows).sum() == count


def test_validation_leaves_each_source_out_once(shared):
    entries = read_catalogue(shared / "data/traffic", "train")
    left_out = [source for fold in source_folds(entries) for source in fold]
    assert sorted(left_out) == sorted({entry.source for entry in entries})


def odd_site():
    """An app that polls a hub hard enough to look like password guessing."""
    wire = Wire()
    for number in range(1500):
        connection = wire.connect(number / 12, "192.168.1.20", ("192.168.1.2", 80), rtt=0.002)
        connection.talk(wire.random.randint(168, 176), -650).close()
    return wire


def test_site_leaves_out_a_confirmed_attack_and_lists_it(tmp_path):
    wire = Wire()
    for number in range(200):
        wire.web_visit(number, "192.168.1.20", f"203.0.113.{number}")
    honest = feature_matrix(snapshots_of(Recording.read(saved(wire, tmp_path / "honest.pcap"))))
    wire.scan(50, "192.168.1.7", "192.168.1.1")
    site = read_site([saved(wire, tmp_path / "site.pcap")], MODELS)
    assert [(alert.kind, alert.src_ip) for _, alert in site.incidents] == [("scan", "192.168.1.7")]
    assert len(site.rows) + len(site.set_aside) == len(honest)
    assert len(site.set_aside) == pytest.approx(len(honest) / 5, rel=0.1)


def test_adapt_quietens_a_site_and_keeps_the_attacks(captures, tmp_path, small_lab, monkeypatch):
    monkeypatch.setattr("nad_training.shipped.site.incidents_in", lambda *_: [])
    site, out = saved(odd_site(), tmp_path / "site.pcap"), tmp_path / "adapted"
    metrics = nad_train("adapt", site, "--steps", 300, "--jobs", 1, out=out)
    assert metrics["flagged_after"] < metrics["flagged_before"]
    assert analyse(site, models=out).incidents == []
    for name, kind in (("syn_scan", "scan"), ("ssh_guessing", "brute_force")):
        found = analyse(captures / f"{name}-4242.pcap", models=out).incidents
        assert [incident.kind for incident in found] == [kind]


def test_adapt_refuses_a_model_that_has_lost_the_attacks(tmp_path, small_lab, monkeypatch, capsys):
    def learns_all_as_benign(start, site, lab, effort):
        return fitted(start, site, lab._replace(labels=np.zeros_like(lab.labels)), effort)

    fitted, wire = adaptation._fitted, Wire()
    monkeypatch.setattr(adaptation, "_fitted", learns_all_as_benign)
    for number in range(100):
        wire.web_visit(number, "192.168.1.20", f"203.0.113.{number}")
    site, out = saved(wire, tmp_path / "site.pcap"), tmp_path / "adapted"
    assert main(["adapt", str(site), "--out", str(out), "--steps", "300", "--jobs", "1"]) == 1
    assert "no model was written" in capsys.readouterr().err
    assert list(out.iterdir()) == []


@pytest.mark.parametrize(("content", "cause"), [(b"hello", "not a pcap"), (None, "for longer")])
def test_adapt_names_what_is_wrong_with_a_capture(tmp_path, capsys, content, cause):
    wire = Wire()
    wire.web_visit(0, "192.168.1.20", "203.0.113.1")
    (path := tmp_path / "site.pcap").write_bytes(content or pcap(wire.frames()))
    assert main(["adapt", str(path), "--out", str(tmp_path / "out")]) == 1
    assert cause in capsys.readouterr().err
