"""An output that fails ends the run with status 1, and costs the other outputs nothing."""

import json
import os
import subprocess

import pytest

from support.captures import pcap, port_scan, read_rows, syn_flood
from support.command import NAD_AGENT, run_agent

METER = ("-r", "in.pcap", "--detectors", "none")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.pcap").write_bytes(pcap(syn_flood(5000)))
    return tmp_path


def error_of(result):
    (line,) = result.stderr.splitlines()
    return result.returncode, line.removeprefix("nad-agent: error: ")


def test_flows_on_a_full_disk(folder):
    result = run_agent(*METER, "--flows", "/dev/full", "--summary", "summary.json")
    assert error_of(result) == (1, "/dev/full: cannot write flows: No space left on device")
    assert json.loads((folder / "summary.json").read_text())["packets"] == 5000


def test_summary_on_a_full_disk():
    result = run_agent(*METER, "--flows", "flows.csv", "--summary", "/dev/full")
    assert error_of(result) == (1, "/dev/full: cannot write the summary: No space left on device")
    assert len(read_rows("flows.csv")) == 5000


def test_a_disk_that_fills_keeps_the_whole_rows_that_fit(folder):
    result = run_agent(*METER, "--flows", "flows.csv", prefix=("prlimit", "--fsize=100000"))
    assert error_of(result) == (1, "flows.csv: cannot write flows: File too large")
    text = (folder / "flows.csv").read_text()
    assert text.endswith("=\n")
    assert 99_000 < len(text) <= 100_000


def test_a_reader_that_goes_away():
    command = [*NAD_AGENT, *METER, "--flows", "/dev/stdout"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as agent:
        assert agent.stdout.readline().startswith(b"Flow ID,")
        agent.stdout.close()
        assert (
            agent.stderr.read()
            == b"nad-agent: error: /dev/stdout: cannot write flows: Broken pipe\n"
        )
    assert agent.returncode == 1


@pytest.mark.parametrize("summary", ["no/such/folder.json", "."])
def test_an_unwritable_summary_is_refused_before_any_work(folder, summary):
    os.mkfifo("silent")  # reading it would never end
    (folder / "flows.csv").write_text("yesterday")
    result = run_agent("-r", "silent", *METER[2:], "--flows", "flows.csv", "--summary", summary)
    assert error_of(result)[0] == 1
    assert f"{summary}: cannot write the summary" in result.stderr
    assert (folder / "flows.csv").read_text() == "yesterday"


@pytest.mark.parametrize("refusal", [("--filter", "no such words"), ("--summary", "in.pcap")])
def test_wrong_usage_touches_no_file(folder, refusal):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert error_of(run_agent(*METER, "--flows", "flows.csv", *refusal))[0] == 2
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_alerts_to_a_closed_pipe(folder):
    (folder / "in.pcap").write_bytes(pcap(port_scan()))
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as nowhere:
        command = [*NAD_AGENT, "-r", "in.pcap", "--flows", "flows.csv"]
        result = subprocess.run(
            command, stdout=nowhere, stderr=subprocess.PIPE, text=True, check=False
        )
    assert error_of(result) == (1, "cannot write to standard output: Broken pipe")
    assert len(read_rows("flows.csv")) == 799
