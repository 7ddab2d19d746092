"""With a second core, the detectors run beside the meter, and nothing that users see changes."""

import os
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from nad_agent.cli import main
from nad_agent.history.output import HistoryOutput
from nad_agent.worker import MAX_WAITING_BYTES, Worker

CAPTURES = [
    "study/benign/iot-weeks.pcap.gz",  # link messages and contacts, in many batches
    "cases/flood_after_dns_bursts.pcap.gz",  # an incident, with its packets and snapshots
]


def results(capture, folder, capsys):
    folder.mkdir()
    files = ["--flows", folder / "flows.csv", "--contacts", folder / "contacts.json"]
    arguments = ["--pcap", capture, "--format", "json", "--state-dir", folder / "state", *files]
    assert main(list(map(str, arguments))) == 0
    with closing(sqlite3.connect(folder / "state/history.db")) as history:
        tables = ("alerts", "packets", "snapshots", "traffic", "round_trips", "usage", "devices")
        stored = {name: sorted(history.execute(f"SELECT * FROM {name}")) for name in tables}
    return capsys.readouterr().out, [path.read_bytes() for path in files[1::2]], stored


@pytest.mark.parametrize("name", CAPTURES)
def test_two_cores_give_what_one_does(shared, name, tmp_path, capsys, monkeypatch):
    threads, observe = set(), HistoryOutput.observe

    def lagging(output, batch):
        """So that the meter gets as far ahead as it may."""
        threads.add(threading.current_thread() is threading.main_thread())
        time.sleep(0.002)
        observe(output, batch)

    monkeypatch.setattr(HistoryOutput, "observe", lagging)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    one = results(shared / "data" / name, tmp_path / "one", capsys)
    assert threads == {True}
    threads.clear()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    assert results(shared / "data" / name, tmp_path / "two", capsys) == one
    assert threads == {False}
    assert one[2]["packets"] or one[2]["usage"]


def test_the_meter_waits_for_a_worker_that_falls_behind():
    done, size = [], MAX_WAITING_BYTES // 4
    with closing(Worker(has_thread=True)) as worker:
        for number in range(30):
            worker.submit(lambda number=number: (time.sleep(0.001), done.append(number)), size)
            assert len(done) > number - 4
        worker.wait()
    assert done == list(range(30))


def test_a_fault_on_the_worker_reaches_the_caller():
    with closing(Worker(has_thread=True)) as worker, pytest.raises(ZeroDivisionError):
        worker.submit(lambda: 1 / 0, 0)
        worker.wait()
