import struct
import subprocess
import sys

import numpy as np
import pytest

from nad_agent import cli as agent
from nad_agent.detectors.attacks.features import FEATURES
from nad_training.cli import main
from nad_training.commands import ebf
from nad_training.tables.dataset import held_out_fifth
from support.onnx_scores import onnx_scores
from support.tables import flows, nad_train, save

SMALL = ("--label", "label", "--trees", 4, "--rounds", 4, "--folds", 2, "--jobs", 1)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def as_matrix(frame):
    return np.c_[frame[["Duration", "Bytes/s"]], frame["Proto"] == "tcp", frame["Proto"] == "udp"]


def transfer(tmp_path, target, *options):
    tables = ("--source", save(flows(), tmp_path / "s.csv"), "--target", tmp_path / "t.csv")
    save(target, tmp_path / "t.csv")
    return ("transfer", *map(str, tables), "--label", "label", "--steps", "60", *options)


@pytest.mark.parametrize("args", [["--help"], ["--version"], ["transfer", "-h"], ["ebf", "-h"]])
def test_help_loads_no_numeric_library(args):
    block = "import sys; sys.modules['numpy'] = None"
    done = python(f"{block}; from nad_training.cli import main; sys.exit(main({args}))")
    assert (done.returncode, done.stderr) == (0, "")
    assert "nad-train" in done.stdout


def test_a_missing_extra_names_its_install_command():
    args = ["ebf", "t.csv", "--label", "x", "--out", "o"]
    block = "import sys; sys.modules['sklearn'] = None"
    done = python(f"{block}; from nad_training.cli import main; sys.exit(main({args}))")
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert 'pip install ".[train]"' in done.stderr


def test_ctrl_c_ends_in_one_line(monkeypatch, capsys):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(ebf, "run", interrupt)
    assert main(["ebf", "t.csv", "--label", "x", "--out", "o"]) == 130
    assert capsys.readouterr().err == "nad-train: interrupted\n"


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        ("gone.csv --label label --out o", 1, "gone.csv: No such file"),
        ("t.csv --label kind --out o", 2, "no column 'kind'; from the right, it has Label"),
        ("t.csv --label label --out t.csv", 1, "cannot make the folder t.csv"),
        ("t.csv --label label --out o --pca 5", 2, "at most 4"),
    ],
)
def test_a_fault_is_one_line_with_its_status(tmp_path, capsys, args, status, cause):
    save(flows(), tmp_path / "t.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        assert main(["ebf", *args.split()]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("pca", [(), ("--pca", 3)])
def test_the_written_ebf_gives_the_reported_scores_from_raw_rows(tmp_path, pca):
    frame = flows(300)
    frame.loc[::7, "Bytes/s"], frame.loc[::11, "Duration"] = np.nan, np.inf
    metrics = nad_train("ebf", save(frame, tmp_path / "t.csv"), *SMALL, *pca, out=tmp_path)
    assert metrics["features"] == ["Duration", "Bytes/s", "Proto=tcp", "Proto=udp"]
    test = frame[held_out_fifth(frame["Label"].to_numpy(str), seed=0)]
    best = onnx_scores(tmp_path / "ebf.onnx", as_matrix(test)).argmax(axis=1)
    assert np.mean(np.array(metrics["classes"])[best] == test["Label"]) == metrics["accuracy"] > 0.8
    assert np.sum(metrics["confusion"]) == metrics["held_out_rows"] == 60


def test_held_out_rows_leave_no_trace_in_the_model(tmp_path):
    frame = flows()
    nad_train("ebf", save(frame, tmp_path / "a.csv"), *SMALL, "--pca", 2, out=tmp_path / "a")
    held_out = held_out_fifth(frame["Label"].to_numpy(str), seed=0)
    frame.loc[held_out, ["Duration", "Proto"]] = 1e6, "sctp"
    nad_train("ebf", save(frame, tmp_path / "b.csv"), *SMALL, "--pca", 2, out=tmp_path / "b")
    assert (tmp_path / "a/ebf.onnx").read_bytes() == (tmp_path / "b/ebf.onnx").read_bytes()


def test_a_class_name_stays_text(tmp_path, capsys):
    frame = flows().replace("Benign", "\x1b[2J$\\frac$ | <b>正常")
    nad_train("ebf", save(frame, tmp_path / "t.csv"), *SMALL, out=tmp_path)
    assert "\x1b" not in capsys.readouterr().out
    assert r"\| \<b>正常" in (tmp_path / "results.md").read_text("utf-8")


def test_target_labels_only_score(tmp_path):
    target = flows(seed=1)
    swapped = target.assign(
        Label=np.where(target["Label"] == "Benign", "web attack - xss", "BENIGN")
    )
    runs = {"true": target, "swapped": swapped, "none": target.drop(columns="Label")}
    metrics = {k: nad_train(*transfer(tmp_path, t), out=tmp_path / k) for k, t in runs.items()}
    assert len({(tmp_path / name / "ae2.onnx").read_bytes() for name in runs}) == 1
    assert (metrics["true"]["auc"], metrics["swapped"]["auc"]) == (1, 0)
    assert "auc" not in metrics["none"]


def test_an_all_benign_target_has_accuracy_but_no_auc(tmp_path):
    target = flows(seed=1).query("Label == 'Benign'")
    metrics = nad_train(*transfer(tmp_path, target, "--align-to", "benign"), out=tmp_path)
    assert (metrics["accuracy"], metrics["auc"]) == (1, None)
    assert not onnx_scores(tmp_path / "ae2.onnx", as_matrix(target)).argmax(axis=1).any()


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (flows().drop(columns="Duration"), (), "t.csv lacks columns that another table has: Dur"),
        (flows(5), (), "t.csv: too few rows"),
        (flows(), ("--align-to", "normal"), "no class 'normal', only Benign"),
    ],
)
def test_transfer_names_what_is_wrong(tmp_path, capsys, target, options, cause):
    assert main([*transfer(tmp_path, target, *options), "--out", str(tmp_path)]) != 0
    assert cause in capsys.readouterr().err


def train_model(detector, table, out):
    command = {
        "ebf": ("ebf", table, *SMALL),
        "ae2": ("transfer", "--source", table, "--target", table, "--label", "label", "--steps", 5),
    }
    nad_train(*command[detector], out=out)


def run_agent(detector, models):
    capture = models / "no-packets.pcap"
    capture.write_bytes(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
    return agent.main(["--pcap", str(capture), "--models", str(models), "--detectors", detector])


@pytest.mark.parametrize("detector", ["ebf", "ae2"])
def test_the_agent_names_the_columns_that_it_does_not_compute(tmp_path, capsys, detector):
    train_model(detector, save(flows(), tmp_path / "t.csv"), tmp_path)
    assert run_agent(detector, tmp_path) == 2
    assert "does not compute: 'Duration', 'Bytes/s'" in capsys.readouterr().err


@pytest.mark.parametrize("detector", ["ebf", "ae2"])
def test_the_agent_runs_a_model_of_its_own_features(tmp_path, detector):
    frame = flows().drop(columns="Proto").set_axis([*FEATURES[-2:], "label"], axis=1)
    frame = frame.replace({"Benign": "benign", "Web Attack - XSS": "scan"})
    train_model(detector, save(frame, tmp_path / "t.csv"), tmp_path)
    assert run_agent(detector, tmp_path) == 0
