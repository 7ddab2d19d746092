"""`nad-train flows`, on this machine and on a cluster."""

import gzip
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import pytest
from distributed import Client

from nad_agent import cli as agent
from nad_agent.detectors.attacks.features import FEATURES
from nad_training.cli import main
from support.captures import START, pcap
from support.wire import Wire, outside

SCANNER, TARGET = "192.168.1.7", "192.168.1.1"
TRAIN = (sys.executable, "-c", "import sys; from nad_training.cli import main; sys.exit(main())")


def traffic(*, scan, visits=20):
    wire = Wire()
    for number in range(visits):
        wire.web_visit(number, SCANNER, outside(number))
    if scan:
        wire.scan(10, SCANNER, TARGET, range(1, 301))
    return pcap(wire.frames())


@pytest.fixture
def captures(tmp_path):
    (folder := tmp_path / "captures" / "monday").mkdir(parents=True)
    (folder / "scan.pcap").write_bytes(traffic(scan=True))
    (folder.parent / "quiet.pcap.gz").write_bytes(gzip.compress(traffic(scan=False)))
    (folder.parent / "manifest.csv").write_text(
        "file,family,attack_rule,attack_start\n"
        f"monday/scan.pcap,Recon,host={TARGET},{START + 10}\n"
        "quiet.pcap.gz,benign,,\n"
    )
    return folder.parent


def flows(captures, *options):
    return main(["flows", str(captures), "--out", str(captures / "out"), "--jobs", "1", *options])


def test_a_table_is_the_agents_rows_with_labels_incidents_and_scores(captures, capsys):
    assert flows(captures, "--labels", str(captures / "manifest.csv")) == 0
    table = pd.read_parquet(captures / "out/monday/scan.parquet")
    capture, csv = str(captures / "monday/scan.pcap"), str(captures / "agent.csv")
    capsys.readouterr()
    agent.main(["-r", capture, "--flows", csv, "--format", "json"])
    alert = json.loads(capsys.readouterr().out.splitlines()[-1])["alert"]["metadata"]

    rows = pd.read_csv(csv, parse_dates=["Timestamp"])
    assert list(table) == [*rows, "Incident", "Kind", "Score"]
    same = rows.columns.drop(["Label", "Timestamp"])
    pd.testing.assert_frame_equal(table[same], rows[same], check_dtype=False)
    is_scan = table["Dst IP"] == TARGET
    assert table["Label"].tolist() == is_scan.map({True: "recon", False: "benign"}).tolist()
    assert table["Incident"].notna().equals(is_scan)
    assert (table["Incident"][is_scan] == alert["incident_id"][0]).all()
    assert set(table["Kind"][is_scan]) == {"scan"}
    assert table["Score"][is_scan].min() > table["Score"][~is_scan].max() >= 0
    assert set(pd.read_parquet(captures / "out/quiet.parquet")["Label"]) == {"benign"}


@pytest.mark.parametrize("options", [[], ["--snapshots"]])
def test_csv_and_parquet_hold_the_same(captures, options):
    assert flows(captures, *options) == flows(captures, "--format", "csv", *options) == 0
    table = pd.read_parquet(captures / "out/monday/scan.parquet").drop(columns="Timestamp")
    csv = pd.read_csv(captures / "out/monday/scan.csv", dtype={"Incident": str})
    pd.testing.assert_frame_equal(table, csv.drop(columns="Timestamp"), check_dtype=False)
    assert (set(FEATURES) <= set(table)) == bool(options)
    assert len(table) > 20


def test_a_bad_file_stops_no_other_and_a_rerun_does_only_what_is_left(captures, capsys):
    (captures / "bad.pcap").write_text("no capture")
    assert flows(captures) == 1
    said = capsys.readouterr()
    assert "bad.pcap" in said.err
    assert "2 tables" in said.out
    (captures / "bad.pcap").write_bytes(pcap([]))
    (captures / "quiet.pcap.gz").write_bytes(traffic(scan=False, visits=5))
    assert flows(captures) == 0
    assert "2 tables with 5 rows" in capsys.readouterr().out
    assert flows(captures, "--labels", str(captures)) == 0
    assert "1 finished earlier" in capsys.readouterr().out  # the one with no labels


def test_no_table_overwrites_another_or_a_strangers_file(captures):
    (captures / "quiet.pcap").write_bytes(traffic(scan=False, visits=5))
    (captures / "out/monday").mkdir(parents=True)
    (theirs := captures / "out/monday/scan.parquet").write_text("mine")
    assert flows(captures) == 1
    assert theirs.read_text() == "mine"
    sizes = [len(pd.read_parquet(table)) for table in sorted(captures.glob("out/*.parquet"))]
    assert sizes == [20, 5]


def test_a_scheduler_that_is_not_there_is_named(captures, capsys):
    assert flows(captures, "--cluster", "udp://127.0.0.1:1") == 1
    assert "no Dask scheduler answers at udp://127.0.0.1:1" in capsys.readouterr().err


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two workers' processes."""

    def start(*arguments):
        options = ["--scheduler-file", file, "--host", "127.0.0.1", "--no-dashboard"]
        options += ["--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *options]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return process

    file = tmp_path / "scheduler.json"
    with ExitStack() as cleanup:
        start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(scheduler_file=file, timeout=60) as client:
            client.wait_for_workers(2, 60)
            address = client.scheduler.address
        yield address, workers


def test_a_cluster_gives_the_same_results_though_a_worker_dies(captures, cluster, capsys):
    address, workers = cluster
    for number in range(10):
        (captures / f"{number}.pcap").write_bytes(traffic(scan=number % 2, visits=50 + number))
    out = captures.parent / "remote"
    with subprocess.Popen([*TRAIN, "flows", captures, "--out", out, "--cluster", address]) as run:
        while not list(out.glob("*.parquet")) and run.poll() is None:
            time.sleep(0.01)
        workers[0].kill()
        assert len(list(out.glob("*.parquet"))) < 10
    assert run.returncode == flows(captures) == 0
    tables = list((captures / "out").rglob("*.parquet"))
    assert len(tables) == 12
    for table in tables:
        assert table.read_bytes() == (out / table.relative_to(captures / "out")).read_bytes()

    evaluate = ["evaluate", str(captures), "--split", "train"]
    capsys.readouterr()
    assert main([*evaluate, "--jobs", "1"]) == 0
    local = capsys.readouterr().out
    assert main([*evaluate, "--cluster", address]) == 0
    assert capsys.readouterr().out == local
