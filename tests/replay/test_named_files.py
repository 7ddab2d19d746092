"""The files that flags name hold what their names say, and only for those who may read them."""

import bz2
import gzip
import lzma
import os
import stat
import subprocess

import pandas as pd
import pytest
from backports import zstd

from support.captures import pcap, port_scan, syn_flood
from support.command import NAD_AGENT, run_agent

METER = ("-r", "in.pcap", "--detectors", "none")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.pcap").write_bytes(pcap(port_scan()))
    return tmp_path


def test_every_output_is_compressed_as_named_and_private(folder):
    outputs = {
        "--flows": ("flows.csv.gz", gzip, b"Flow ID,"),
        "--eve": ("eve.json.xz", lzma, b'{"timestamp"'),
        "--summary": ("summary.json.bz2", bz2, b'{\n  "packets": 799'),
        "--report": ("report.html.GZ", gzip, b"<!"),
    }
    flags = [word for flag, (name, _, _) in outputs.items() for word in (flag, name)]
    assert run_agent("-r", "in.pcap", *flags, umask=0).returncode == 0
    for name, module, start in outputs.values():
        assert module.decompress((folder / name).read_bytes()).startswith(start)
        assert stat.S_IMODE((folder / name).stat().st_mode) == 0o640


def test_flows_that_were_compressed_in_many_batches_read_as_one_table(folder):
    (folder / "in.pcap").write_bytes(pcap(syn_flood(20_000)))
    for name in ("flows.csv", "flows.csv.gz", "flows.csv.zst"):
        assert run_agent(*METER, "--max-flows", "1024", "--flows", name).returncode == 0
    assert len(pd.read_csv("flows.csv.gz")) == 20_000
    assert zstd.decompress((folder / "flows.csv.zst").read_bytes()) == (
        (folder / "flows.csv").read_bytes()
    )


@pytest.mark.parametrize(
    ("flag", "name", "words"),
    [
        ("--flows", "x.parquet", "`nad-train flows` writes Parquet"),
        ("--flows", "x.json.gz", "would hold CSV, not .json"),
        ("--flows", "x.csv.zip", "add one of .gz .zst .xz .bz2"),
        ("--summary", "x.csv", "end the name in .json"),
        ("--eve", "x.XML", "would hold JSON"),
    ],
)
def test_a_format_that_is_not_written_is_refused(folder, flag, name, words):
    result = run_agent(*METER, flag, name)
    assert (result.returncode, words in result.stderr) == (2, True)
    assert os.listdir(folder) == ["in.pcap"]


def test_flows_on_standard_output_keep_what_the_shell_appends_to(folder):
    for _ in range(2):
        with (folder / "all.csv").open("ab") as file:
            subprocess.run([*NAD_AGENT, *METER, "--flows", "/dev/stdout"], stdout=file, check=True)
    assert len(pd.read_csv("all.csv")) == 2 * 799
