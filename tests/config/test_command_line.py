import logging
import os
import sys

import pytest

from nad_agent.cli import main
from nad_agent.detectors.attacks import AE2, MODELS
from nad_training.lab.pcap import FILE_HEADER
from support.command import run_agent


@pytest.fixture
def replays(monkeypatch, tmp_path):
    """The arguments of each replay that the command line starts."""
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nad_agent.replay.replay", lambda *given: calls.append(given) or 0)
    monkeypatch.setattr(logging.getLogger("nad_agent"), "handlers", [])
    return calls


def test_flags_override_the_file(replays, tmp_path):
    (tmp_path / "c.yaml").write_text("interfaces: eth0\ndetectors: ebf\nformat: json\nfilter: tcp")
    assert main(["-c", "c.yaml", "-r", "a", "b", "-r", "c", "--detectors", "wigner,ae2"]) == 0
    [(paths, config)] = replays
    assert paths == ["a", "b", "c"]
    assert config.detectors == (AE2, "wigner")
    assert (config.format, config.filter) == ("json", "tcp")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "give --pcap FILE or --interface NAME"),
        ("-r a -i eth0", "not allowed with"),
        ("-r a --detectors svm", "--detectors: 'svm' is unknown; choose from ebf, ae2, wigner"),
        ("-r a --format xml", "--format: 'xml' is unknown; choose from text, json"),
        ("-r a --syslog udp://a:99999", "--syslog: 'udp://a:99999' is not a syslog URL"),
        ("-r a --config absent.yaml", "absent.yaml: No such file"),
        ("-r a --config \x1b[2J", r"\x1b[2J: No such file"),
        ("-r in.pcap --flows in.pcap", "would overwrite the input in.pcap"),
        ("-r in.pcap --summary soft", "would overwrite the input in.pcap"),
        ("-r in.pcap --report hard", "would overwrite the input in.pcap"),
        ("-r a --flows in.pcap", "would overwrite a capture"),
        ("-r a --flows out --summary ./out", "summary: out would overwrite the flows file"),
        ("-r a --flows out --eve dangling", "would overwrite the flows file"),
        ("-r a -c c.yaml --flows c.yaml", "would overwrite the configuration"),
        ("-r a --flows -", "write /dev/stdout"),
        ("-r a --state-dir in.pcap", "state_dir: cannot use in.pcap"),
        ("--test-alert", "needs an output"),
        ("--check-config --filter prot", "man pcap-filter"),
        ("--check-config --models absent", "absent"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(replays, tmp_path, capsys, arguments, words):
    (tmp_path / "in.pcap").write_bytes(bytes.fromhex("d4c3b2a1"))
    (tmp_path / "c.yaml").touch()
    os.symlink("in.pcap", "soft")
    os.link("in.pcap", "hard")
    os.symlink("out", "dangling")
    assert main(arguments.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert words in line
    assert replays == []


def test_outputs_may_share_a_device(replays):
    assert main(["-r", "a", "--flows", os.devnull, "--summary", os.devnull]) == 0


def test_a_file_on_standard_input_is_an_input(tmp_path):
    path = tmp_path / "in"
    path.write_text("anything")
    with path.open() as file:
        result = run_agent("-r", "-", "--flows", path, stdin=file)
    assert (result.returncode, path.read_text()) == (2, "anything")


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_and_version_load_no_heavy_library(flag):
    result = run_agent(flag, prefix=(sys.executable, "-X", "importtime"))
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "nad-agent" in result.stdout) == (0, True)
    assert "argparse" in imported
    assert not imported & {"numpy", "onnxruntime", "yaml", "ssl", "msgspec"}


@pytest.mark.parametrize("own_models", [(), ("--models", MODELS)])
def test_a_replay_with_nothing_to_score_loads_only_the_users_models(tmp_path, own_models):
    (path := tmp_path / "empty.pcap").write_bytes(FILE_HEADER)
    result = run_agent("-r", path, *own_models, prefix=(sys.executable, "-X", "importtime"))
    assert (result.returncode, "onnxruntime" in result.stderr) == (0, bool(own_models))
