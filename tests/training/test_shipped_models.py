"""`build-models` and `evaluate`, at a small size."""

import json
import shlex
import subprocess
import sys

import pytest

from nad_agent import cli as agent
from nad_agent.api import analyse
from nad_training.cli import main
from nad_training.corpus import cases
from nad_training.corpus.catalogue import Truth, matches_rule, read_catalogue
from nad_training.corpus.recording import Recording, snapshots_of
from nad_training.evaluation.judge import Claim, score
from nad_training.shipped.validation import source_folds
from support.captures import START, pcap
from support.command import NAD_AGENT
from support.snapshots import EVERY_SNAPSHOT
from support.tables import nad_train
from support.wire import Wire, outside

EVERY = (EVERY_SNAPSHOT,)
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


def household(seed, bot=None):
    """Browsing, and perhaps a bot that exchanges the same three messages with its controller."""
    wire = Wire(seed)
    for number in range(150):
        wire.web_visit(4 * number, f"192.168.1.{20 + number % 3}", outside(number + seed))
        if bot:
            link = wire.connect(4 * number + 1, bot, (outside(9000 + seed), 4444), rtt=0.08)
            link.talk(37, -9, wire.random.randint(700, 760), -9, 37, -9).close()
    return wire


def test_a_class_of_ones_own_becomes_an_alert_under_its_name(tmp_path, small_lab, capsys):
    lines = ["file,family,attack_rule,tier"]
    for seed in range(3):
        saved(household(seed), tmp_path / f"quiet{seed}.pcap")
        saved(household(seed, "192.168.1.50"), tmp_path / f"bot{seed}.pcap")
        lines += [f"quiet{seed}.pcap,benign,,", f"bot{seed}.pcap,Botnet,port=4444,core"]
    (tmp_path / "manifest.csv").write_text("\n".join([*lines, "bot0.pcap,miner,all,stretch"]))
    command = ("build-models", "--data", tmp_path, "--lab-count", 4, "--steps", 600, "--jobs", 1)
    metrics = nad_train(*command, out=(models := tmp_path / "models"))
    assert metrics["not_trained_on"] == ["miner"]
    assert "Not trained on: miner" in capsys.readouterr().out

    unseen = saved(household(7, "192.168.1.99"), tmp_path / "unseen.pcap")
    [alert] = analyse(unseen, models=models).incidents
    assert (alert.kind, alert.title, alert.src_ip) == ("botnet", "botnet", "192.168.1.99")
    assert analyse(saved(household(8), tmp_path / "clean.pcap"), models=models).incidents == []

    (config := tmp_path / "config.yaml").write_text("allow: [kinds: botnet]\nmodels: models")
    assert agent.main(["--config", str(config), "--pcap", str(unseen), "--format", "json"]) == 0
    assert capsys.readouterr().out == ""


def test_each_row_of_a_capture_labels_only_its_own_flows_and_time(tmp_path):
    wire = household(0, "192.168.1.50")
    wire.scan(100, "192.168.1.66", "192.168.1.1")
    saved(wire, tmp_path / "a.pcap")
    (tmp_path / "manifest.csv").write_text(
        "file,family,attack_rule,attack_start\n"
        f"a.pcap,botnet,port=4444,{START + 300}\na.pcap,scan,host=192.168.1.66,\n"
    )
    for make in cases.real_cases(read_catalogue(tmp_path), seed=0):
        if (case := make()).name.split()[1] in ("whole", "faster", "slower"):
            flows = snapshots_of(case.recording, EVERY)["flow"]
            marked = {kind: flows["ends"][matches(flows)] for kind, matches, _ in case.attacks}
            assert set(marked["botnet"]["destination_port"]) == {4444}
            assert len(set(marked["botnet"]["source_port"])) == 75
            assert len(marked["scan"]) > 10


def test_a_class_that_matches_no_flow_is_an_error(tmp_path, small_lab, capsys):
    saved(household(0), tmp_path / "a.pcap")
    (tmp_path / "manifest.csv").write_text("file,family,attack_rule\na.pcap,botnet,port=4444")
    options = ["--out", str(tmp_path / "out"), "--lab-count", "1", "--jobs", "1"]
    assert main(["build-models", "--data", str(tmp_path), *options]) == 1
    assert "nothing to learn botnet from" in capsys.readouterr().err


def test_evaluate_agrees_with_the_reference_judge(shared, captures, tmp_path):
    manifest = captures / "manifest.csv"
    ours = nad_train("evaluate", manifest, "--split", "train", "--jobs", 1, out=tmp_path)["scores"]
    judge = [sys.executable, shared / "tools/judge_alerts.py", manifest, "--split", "train"]
    printed = subprocess.check_output([*judge, "--agent", shlex.join(NAD_AGENT)], text=True)
    theirs = json.loads(printed.splitlines()[-1])
    common = theirs.keys() & ours["all"].keys()
    assert len(common) >= 6
    assert {key: ours["all"][key] for key in common} == {key: theirs[key] for key in common}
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
    flows = snapshots_of(Recording.read(saved(wire, tmp_path / "c.pcap")), EVERY)["flow"]
    assert matches_rule(rule, flows).sum() == count


def test_validation_leaves_each_source_out_once(shared):
    entries = read_catalogue(shared / "data/traffic", "train")
    left_out = [source for fold in source_folds(entries) for source in fold]
    assert sorted(left_out) == sorted({entry.source for entry in entries})
