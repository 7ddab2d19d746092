import csv
import json
import subprocess
import sys

from nad_training.cli import main
from nad_training.lab import generate


def run(*arguments):
    assert main(["lab", *map(str, arguments)]) == 0


def manifest(folder):
    with (folder / "manifest.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_captures_manifest_and_metrics_agree(tmp_path):
    run("--out", tmp_path, "--seed", 7, "--count", 2, "--scenario", "game", "syn_flood", "demo")
    rows = manifest(tmp_path)
    assert {row["file"] for row in rows} == {path.name for path in tmp_path.glob("*.pcap")}
    assert [row["family"] for row in rows] == ["", "", "flood", "flood", "scan"]
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["families"] == {"benign": 2, "flood": 2, "scan": 1}


def test_tcpdump_finds_the_attack_by_its_rule(tmp_path):
    run("--out", tmp_path, "--count", 8, "--scenario", "ssh_guessing")
    rows = manifest(tmp_path)
    assert {row["kind"] for row in rows} == {"attack", "mixed"}
    for seed, row in enumerate(rows):
        rule = (
            row["attack_rule"]
            .replace("host!=", "not host ")
            .replace("=", " ")
            .replace("&", " and ")
        )
        capture = (tmp_path / row["file"]).read_bytes()
        command = ["tcpdump", "-nqttr-", rule]
        lines = subprocess.run(
            command, input=capture, capture_output=True, check=True
        ).stdout.splitlines()
        scenario = generate("ssh_guessing", seed)
        packets, [attack] = scenario.packets, scenario.attacks
        port = packets["dport"][attack.sent(packets)][0]
        assert len(lines) == ((packets["sport"] == port) | (packets["dport"] == port)).sum()
        assert row["attack_start"].encode() in {line.split()[0] for line in lines}


def test_the_lab_needs_no_training_extra():
    code = "import sys, nad_training.commands.lab; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"joblib", "matplotlib", "pandas", "scapy", "scipy", "sklearn", "torch"} & {*loaded}
