"""Captures that arrive through a pipe, and runs that are interrupted."""

import fcntl
import gzip
import json
import os
import signal
import subprocess
import termios
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.captures import at, pcap, port_scan, read_rows, replay, syn_flood, udp, up
from support.command import NAD_AGENT

METER = ("--detectors", "none", "--flows", "flows.csv", "--summary", "summary.json")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def reading(source, *options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*NAD_AGENT, "-r", source, *options], bufsize=0, **pipes) as agent:
        try:
            yield agent
        finally:
            agent.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def deliver(agent, data):
    """Returns once the agent has taken it from the pipe."""
    agent.stdin.write(data)

    def is_taken():
        assert agent.poll() is None, agent.stderr.read()
        return not any(fcntl.ioctl(agent.stdin, termios.FIONREAD, bytes(4)))

    wait_until(is_taken)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_in_odd_pieces_gives_what_the_file_does(shared, tmp_path, pack):
    capture = shared / "data/formats/pcapng-mixed-linktypes.pcapng"
    data = pack(capture.read_bytes())
    with reading("-", *METER) as agent:
        for piece in (data[:1], data[1:3], data[3:30], data[30:501], data[501:]):
            deliver(agent, piece)
        agent.stdin.close()
        assert agent.wait(60) == 0
    piped = read_rows("flows.csv"), json.loads(Path("summary.json").read_text())
    assert piped == replay(tmp_path, capture)


def test_rows_come_out_while_the_pipe_is_open():
    with reading("-", *METER) as agent:
        deliver(agent, pcap([at(0, up(udp())), at(121, up(udp(), port=2))]))
        wait_until(lambda: os.path.exists("flows.csv") and len(read_rows("flows.csv")) == 1)
        assert agent.poll() is None


def test_a_live_pipe_that_falls_silent_still_ends_its_flows():
    frames = [at(seconds, up(udp()), start=int(time.time())) for seconds in (-119, -60, 0)]
    with reading("-", *METER) as agent:
        deliver(agent, pcap(frames))
        wait_until(lambda: os.path.exists("flows.csv") and len(read_rows("flows.csv")) == 1)
        assert agent.poll() is None


def test_a_live_scan_alerts_though_no_packet_follows_it():
    with reading("-", "--format", "json", "--eve", "eve.json") as agent:
        deliver(agent, pcap(port_scan(start=int(time.time()))))
        wait_until(lambda: Path("eve.json").stat().st_size)
        assert json.loads(agent.stdout.readline())["alert"]["metadata"]["kind"] == ["scan"]
        assert agent.poll() is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_writes_its_open_flows(number):
    with reading("-", *METER) as agent:
        deliver(agent, pcap(syn_flood(50)))
        agent.send_signal(number)
        assert agent.wait(60) == 128 + number
        assert (
            agent.stderr.read()
            == b"nad-agent: error: interrupted after 50 packets of standard input\n"
        )
    assert (
        len(read_rows("flows.csv")) == json.loads(Path("summary.json").read_text())["flows"] == 50
    )


def test_a_named_pipe_with_no_writer_can_be_interrupted():
    os.mkfifo("pipe")
    with reading("pipe", *METER) as agent:
        opened = Path(f"/proc/{agent.pid}/fd")
        wait_until(
            lambda: any(os.path.realpath(fd) == os.path.abspath("pipe") for fd in opened.iterdir())
        )
        agent.send_signal(signal.SIGINT)
        assert agent.wait(60) == 130


def test_a_named_pipe_is_read_from_a_writer_that_comes_later():
    os.mkfifo("pipe")
    with reading("pipe", *METER) as agent:
        Path("pipe").write_bytes(pcap(syn_flood(50)))
        assert agent.wait(60) == 0
    assert len(read_rows("flows.csv")) == 50
