import bz2
import csv
import gzip
import json
import lzma
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nad_agent.errors import NadError
from nad_training.tables.columns import Choice
from nad_training.tables.dataset import held_out_fifth, load_dataset, read_labels
from nad_training.tables.encoding import MOST_CATEGORIES, Encoder
from nad_training.tables.reading import read_table
from support.tables import flows, save

FLOWS = flows()
CLEAN = FLOWS.to_csv(index=False)
SEMICOLONS = FLOWS.to_csv(index=False, sep=";", decimal=",")
HEADER, BODY = CLEAN.split("\n", 1)


def load(*paths, **options):
    return load_dataset([read_table(path) for path in paths], Choice("label", **options))


SAVED_AS = {
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "crlf.csv": CLEAN.replace("\n", "\r\n").encode(),
    "semicolons.csv": (SEMICOLONS + ";;;\n;;;\n\n").encode(),
    "sep-line.csv": ("sep=;\n" + SEMICOLONS).encode(),
    "tabs.tsv": FLOWS.to_csv(index=False, sep="\t").encode(),
    "quoted-commas.csv": FLOWS.to_csv(index=False, decimal=",", quoting=csv.QUOTE_ALL).encode(),
    "title.csv": ("Flows of May,,,\n\n" + CLEAN).encode(),
    "spaces.csv": CLEAN.replace(",", " , ").encode(),
    "trailing-commas.csv": CLEAN.replace("\n", ",\n").encode(),
    "header-again.csv": (CLEAN + HEADER + "\n").encode(),
    "unlabelled-row.csv": (CLEAN + "0.5,1\n").encode(),
    "pandas-index.csv": FLOWS.to_csv().encode(),
    "twice.csv": pd.concat([FLOWS, FLOWS[["Duration", "Label"]]], axis=1).to_csv().encode(),
    "windows-dash.csv": CLEAN.replace(" - ", " \u2013 ").encode("cp1252"),
    "lost-dash.csv": CLEAN.replace(" - ", " \ufffd ").encode(),
    "label-case.csv": CLEAN.replace("Benign", "BENIGN ", 3).encode(),
    "flows.csv.gz": gzip.compress(CLEAN.encode()),
    "flows.csv.bz2": bz2.compress(CLEAN.encode()),
    "flows.csv.xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED_AS[name])
    dataset = load(tmp_path / name)
    assert dataset.features.to_dict("list") == FLOWS.drop(columns="Label").to_dict("list")
    assert dataset.labels.tolist() == FLOWS["Label"].tolist()


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=60), st.sampled_from(",;\t|"))
def test_numbers_are_read_exactly(tmp_path_factory, numbers, delimiter):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame = pd.DataFrame({"a": numbers, "b": numbers, "c": 0.5})
    frame.to_csv(path, sep=delimiter, decimal="," if delimiter == ";" else ".", index=False)
    assert read_table(path).values("B").tolist() == numbers


REFUSED = {
    "is empty": b"\n\n",
    "has a header but no rows": HEADER.encode(),
    "has no columns separated": b"a\n1\n2\n",
    "save it as CSV UTF-8": CLEAN.encode("utf-16"),
    "not UTF-8 text": pickle.dumps(FLOWS),
    "Expected 4 fields in line 122, saw 5": (CLEAN + "1,2,tcp,Benign,9\n").encode(),
    "line 122: 'fast' in column 'Bytes/s'": (CLEAN + "1,fast,tcp,Benign\n").encode(),
    "line 122: '1,234' in column": (CLEAN + '1,"1,234",tcp,Benign\n').encode(),
    "line 122: '1.234' .* decimal comma": (SEMICOLONS + "1;1.234;tcp;Benign\n").encode(),
    "line 2: '5%'": FLOWS.assign(Duration="5%").to_csv(index=False).encode(),
    "no column 'label'; did you mean 'Labels'": CLEAN.replace("Label", "Labels").encode(),
    "a single class, 'Benign'": CLEAN.replace("Web Attack - XSS", "Benign").encode(),
    "too few rows: 10 have a label": FLOWS[:10].to_csv().encode(),
    "too few rows of class 'x'": FLOWS.assign(Label=["x"] + ["y"] * 119).to_csv().encode(),
    "holds 120 classes": FLOWS.assign(Label=range(120)).to_csv().encode(),
    "no column is left": FLOWS[["Label"]].to_csv().encode(),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(tmp_path, cause):
    (tmp_path / "t.csv").write_bytes(REFUSED[cause])
    with pytest.raises(NadError, match=cause) as caught:
        load(tmp_path / "t.csv")
    assert "\n" not in str(caught.value)


def test_a_cut_off_archive_is_refused(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(SAVED_AS["flows.csv.gz"][:-20])
    with pytest.raises(NadError, match=r"cannot read .* ended before"):
        load(tmp_path / "t.csv.gz")


def test_giveaways_are_left_out_and_named(tmp_path):
    extra = {
        " Src_IP": "192.0.2.1",
        "Dst Port": "0x50",
        "attack_cat": "x",
        "row": range(7, 127),
        "session": [f"s{n}" for n in range(120)],
        "verdict": FLOWS["Label"].str.upper(),
        "bad": (FLOWS["Label"] != "Benign").astype(int),
        "notes": "",
    }
    path = save(FLOWS.assign(**extra), tmp_path / "t.csv")
    assert load(path).left_out == {
        **dict.fromkeys(("Src_IP", "Dst Port", "row", "session"), "identifier"),
        **dict.fromkeys(("attack_cat", "verdict", "bad"), "another label"),
        "notes": "empty",
    }
    chosen = load(path, drop=("bytes*",), keep=("ROW", "src ip"))
    assert list(chosen.features) == ["Duration", "Proto", "Src_IP", "row"]
    with pytest.raises(NadError, match="--drop 'bites' matches no column"):
        load(path, drop=("bites",))


def test_a_repeated_name_with_other_cells_is_a_column_of_its_own(tmp_path):
    frame = pd.concat([FLOWS, FLOWS[["Duration"]] * 2], axis=1)
    features = load(save(frame, tmp_path / "t.csv")).features
    assert features["Duration.1"].tolist() == (FLOWS["Duration"] * 2).tolist()


def test_tables_join_by_column_name(tmp_path):
    first = save(FLOWS.assign(Label=np.arange(120) % 2), tmp_path / "a.csv")
    other = FLOWS.assign(Label=np.arange(120) % 2.0).rename(columns=str.upper).iloc[:, ::-1]
    dataset = load(first, save(other, tmp_path / "b.csv"))
    assert dataset.features["Duration"].tolist() == FLOWS["Duration"].tolist() * 2
    assert set(dataset.labels) == {"0", "1"}
    with pytest.raises(NadError, match=r"c\.csv lacks columns .*: Proto"):
        load(first, save(FLOWS.drop(columns="Proto"), tmp_path / "c.csv"))
    with pytest.raises(NadError, match=r"'Proto' holds text in .*a\.csv but numbers in"):
        load(first, save(FLOWS.assign(Proto=6), tmp_path / "d.csv"))


def test_encoding_learns_from_the_training_rows_alone():
    text = pd.Series(["tcp", "UDP", "udp", None, "sctp", "TCP"], dtype=object)
    rows = pd.DataFrame({"x": [1, 2, np.inf, 9, np.nan, 1e300], "proto": text})
    encoder = Encoder(rows[:4])
    assert encoder.names == ["x", "proto=tcp", "proto=udp"]
    assert encoder.transform(rows[2:]).tolist() == [[2, 0, 1], [9, 0, 0], [2, 0, 0], [2, 1, 0]]
    many = pd.DataFrame({"name": [f"n{n}" for n in range(99)]}, dtype=object)
    assert len(Encoder(many).names) == MOST_CATEGORIES


@given(st.lists(st.integers(0, 4), min_size=1))
def test_every_class_keeps_rows_to_train_on(labels):
    labels = np.array(labels)
    held_out = held_out_fifth(labels, seed=0)
    assert set(labels[~held_out]) == set(labels)
    assert abs(held_out.sum() - len(labels) / 5) <= 0.4 * len(set(labels)) + 1e-9


@pytest.mark.parametrize(
    ("folder", "left_out"),
    [
        ("unsw-nb15", {"id", "attack_cat"}),
        ("nsl-kdd/KDDTest", {"difficulty"}),
        ("iotid20", {"Src_Port", "Dst_Port"}),
        ("cic-ids2017/cicids2017_s", {"Destination Port"}),
        ("cic-ids2017/cicids2017_w", {"Destination Port"}),
        ("n-baiot/Ennio", {"attack"}),
    ],
)
def test_public_tables_load_as_their_manifest_says(shared, folder, left_out):
    with (shared / "data/tables/manifest.csv").open(encoding="utf-8") as file:
        entry = next(row for row in csv.DictReader(file) if row["file"].startswith(folder))
    label = entry["label_column"].split(";")[0]
    table = read_table(shared / "data/tables" / entry["file"])
    dataset = load_dataset([table], Choice(label))
    counts = next(iter(json.loads(entry["class_counts"]).values()))
    assert sorted(np.unique(dataset.labels, return_counts=True)[1]) == sorted(counts.values())
    assert all(name.isascii() for name in set(dataset.labels))
    assert {name for name in dataset.left_out if not name.startswith("HH_jit")} == left_out
    assert np.isfinite(Encoder(dataset.features).transform(dataset.features)).all()


def test_cicflowmeters_identifiers_are_all_known(shared):
    table = read_table(shared / "data/tables/cic-ids2017/cicids2017_friday_ddos_head_85cols.csv.gz")
    assert len(read_labels(table, "label")) == 299
    named = [name for name in table.cells if Choice("Label").reason_by_name(name) == "identifier"]
    ends = [f"{end} {part}" for end in ("Source", "Destination") for part in ("IP", "Port")]
    assert named == ["Flow ID", *ends, "Timestamp"]
