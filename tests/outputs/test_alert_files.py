"""Standard output and the EVE file."""

import json
import os
import pty
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from nad_agent.config import Config
from nad_agent.outputs.builder import Outputs
from nad_agent.outputs.eve_file import EveFile
from nad_agent.outputs.protocol import Run
from support.alerts import SCAN, numbered
from support.collectors import whole_lines
from support.command import NAD_AGENT

LIVE = Run(is_live=True)


def print_test_alert(tmp_path, stdout, **environment):
    command = [*NAD_AGENT, "--test-alert", "--eve", tmp_path / "eve.json"]
    return subprocess.run(
        command,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"NO_COLOR": "", "TERM": "xterm"} | environment,
        check=False,
    )


@pytest.mark.parametrize(("no_colour", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(tmp_path, no_colour, coloured):
    screen, terminal = pty.openpty()
    print_test_alert(tmp_path, terminal, NO_COLOR=no_colour)
    assert (b"\x1b[" in os.read(screen, 4096)) == coloured
    os.close(screen)
    os.close(terminal)


def test_no_colour_in_a_pipe(tmp_path):
    assert "UTC  INFO test alert started" in print_test_alert(tmp_path, subprocess.PIPE).stdout


def test_a_closed_pipe_or_full_disk_is_one_line_and_status_1(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, open("/dev/full", "w") as disk:
        for stdout, cause in ((pipe, "Broken pipe"), (disk, "No space left on device")):
            result = print_test_alert(tmp_path, stdout)
            assert result.stderr == f"nad-agent: error: cannot write to standard output: {cause}\n"
            assert result.returncode == 1
    assert len(whole_lines(tmp_path / "eve.json")) == 2


def test_a_replay_reports_a_failed_file_once_and_the_other_outputs_go_on(capsys):
    with closing(Outputs(Config(eve=Path("/dev/full")), Run(is_live=False))) as outputs:
        outputs.on_alert(SCAN)
        outputs.on_alert(SCAN)
    [fault] = outputs.faults
    assert str(fault) == "/dev/full: cannot write alerts: No space left on device"
    assert capsys.readouterr().out.count("port scan started") == 2


def test_live_a_reader_that_stopped_does_not_block(monkeypatch, caplog):
    reader, writer = os.pipe()
    with open(reader), open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        with closing(Outputs(Config(), LIVE)) as outputs:
            for _ in range(1000):
                outputs.on_alert(SCAN)
    assert 0 < outputs.health()["standard output"].lost < 1000
    assert caplog.text.count("nothing reads it") == 1


def test_live_the_eve_file_recovers_when_its_folder_appears(tmp_path, caplog):
    path = tmp_path / "later" / "eve.json"
    with closing(EveFile(Config(eve=path), LIVE)) as outputs:
        outputs.on_alert(SCAN)
        path.parent.mkdir()
        outputs.on_alert(SCAN)
    assert len(whole_lines(path)) == 1
    assert caplog.text.count("cannot write") == 1


def test_live_the_eve_file_rotates_between_events(tmp_path):
    config = Config(eve=tmp_path / "eve.json", max_file_mb=1, keep_files=2)
    with closing(EveFile(config, LIVE)) as outputs:
        for number in range(5000):
            outputs.on_alert(numbered(number))
    paths = sorted(tmp_path.iterdir(), reverse=True)
    assert [path.name for path in paths] == ["eve.json.2", "eve.json.1", "eve.json"]
    assert all(path.stat().st_size < 1_002_000 for path in paths)
    events = [json.loads(line) for path in paths for line in whole_lines(path)]
    numbers = [int(event["alert"]["metadata"]["incident_id"][0]) for event in events]
    assert numbers == list(range(5000 - len(numbers), 5000))
