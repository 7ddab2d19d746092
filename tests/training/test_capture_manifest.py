"""A manifest of labelled captures, as people save and mistype it."""

import pytest

from nad_agent.errors import NadError
from nad_training.corpus.catalogue import Entry, Truth, read_catalogue

CLEAN = """\
file,source,split,family,tier,attack_rule,attack_start,parties,victims
a  b.pcap,home,train,slow_dos,core,all,100.5,10.0.0.7 fd00::1,fd00::1
quiet.pcap,home,train,,,,,,
other.pcap,plant,test,,,,,,
"""


def read(folder, text):
    (folder / "manifest.csv").write_text(text, encoding="utf-8", newline="")
    return read_catalogue(folder, "train")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,,,,,,\r\n",
        CLEAN.replace(",", ";").replace("100.5", "100,5"),
        CLEAN.replace(",", ", ").replace("attack_start", "Attack Start"),
        CLEAN.replace("train,slow_dos,core", "Train,Slow DoS,Core").replace("fd00::", "FD00:0::"),
        CLEAN.replace("train,,", "train,benign,-"),
    ],
)
def test_a_manifest_as_people_save_it_means_the_same(tmp_path, text):
    attack = Truth("slow_dos", "core", 100.5, {"10.0.0.7", "fd00::1"}, {"fd00::1"})
    assert read(tmp_path, text) == [
        Entry(tmp_path / "a  b.pcap", "home", "train", attack, "all"),
        Entry(tmp_path / "quiet.pcap", "home", "train", Truth(), ""),
    ]


def test_a_file_and_a_family_are_enough(tmp_path):
    assert read(tmp_path, "File,Family\nbot.pcap,Botnet\n") == [
        Entry(tmp_path / "bot.pcap", tmp_path.name, "train", Truth("botnet", "core"), "all")
    ]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("train,slow", "trian,slow", "line 2: the split is 'trian'"),
        ("core", "", "line 2: the tier"),
        ("100.5", "noon", "line 2: attack_start is 'noon'"),
        ("100.5", "n/a", "line 2: attack_start is 'n/a'"),
        ("100.5", "nan", "line 2: attack_start is 'nan'"),
        ("100.5", "inf", "line 2: attack_start is 'inf'"),
        ("100.5", "-3", "line 2: attack_start is '-3'"),
        ("slow_dos", "=cmd()", "line 2: the family is"),
        ("core,all", "core,hots=10.0.0.7", "line 2: cannot read the term"),
        ("10.0.0.7", "10.0.0", "line 2: '10.0.0'"),
        ("victims", "victim", "no column 'victims'; did you mean 'victim'"),
        ("train", "test", "no capture in the split 'train'"),
    ],
)
def test_a_mistake_is_named(tmp_path, right, wrong, message):
    with pytest.raises(NadError, match=message):
        read(tmp_path, CLEAN.replace(right, wrong))
