"""Which incidents and leads count, and how an attack is laid over a background."""

import pytest

from nad_agent.settings import SensorSettings
from nad_training.corpus.catalogue import Entry, Truth
from nad_training.evaluation.judge import Claim, judge
from nad_training.evaluation.trials import by_family, mistakes, replay_all
from nad_training.lab.link import Link
from nad_training.lab.link_recipes import poison

MAC = "02:00:00:00:00:66"
SPOOFING = Claim(110, "10.0.0.66", "10.0.0.1", "spoofing", MAC)
PARTIES = frozenset(("10.0.0.66", "10.0.0.1"))


@pytest.mark.parametrize(
    ("truth", "claim", "true", "false", "is_right_kind"),
    [
        (Truth("spoofing", "core", 100, attacker_mac=MAC), SPOOFING, 1, 0, True),
        (
            Truth("spoofing", "core", 100, PARTIES, attacker_mac=MAC),
            SPOOFING._replace(mac=None),
            0,
            1,
            False,
        ),
        (Truth("spoofing", "core", 100), SPOOFING, 1, 0, True),
        (Truth(), SPOOFING, 0, 1, False),
        (Truth(tolerated=frozenset(["spoofing"])), SPOOFING, 0, 0, False),
        (
            Truth("botnet", "core", 100, infected="10.0.0.66"),
            SPOOFING._replace(kind="beacon"),
            1,
            0,
            True,
        ),
        (Truth("beacon", "core", 100, infected="10.0.0.1"), SPOOFING, 0, 0, False),
        (
            Truth("beacon", "core", 0, infected="10.0.0.66", end=1),
            SPOOFING._replace(time=3602),
            0,
            0,
            False,
        ),
        (Truth("spoofing", "lead", 200, PARTIES), SPOOFING._replace(is_lead=True), 1, 0, True),
        (Truth("spoofing", "core", 100, PARTIES), SPOOFING._replace(is_lead=True), 0, 0, False),
    ],
)
def test_a_claim_is_true_false_or_neither(truth, claim, true, false, is_right_kind):
    verdict = judge(truth, [claim])
    assert (len(verdict.true), len(verdict.false), verdict.is_right_kind) == (
        true,
        false,
        is_right_kind,
    )


def test_an_attack_that_shows_only_against_its_background(tmp_path):
    peace = Link("peace")
    attacker, victim = peace.new_station(), peace.new_station()
    for station in attacker, victim:
        peace.join(0, station)
        peace.live(station, 10, 1000)
    attack = Link("attack", epoch=peace.epoch)
    poison(attack, range(500, 520, 2), attacker, victim, "reply")
    for name, link in ("peace", peace), ("attack", attack):
        (tmp_path / name).write_bytes(link.to_pcap())
    truth = Truth("spoofing", "core", peace.epoch + 499, infected=str(attacker.ipv4))
    entries = [
        Entry(tmp_path / "attack", "lab", "study", truth, "", background)
        for background in (tmp_path / "peace", None)
    ]
    outcomes = replay_all(entries, {"lan": SensorSettings(("lan",))}, 1)["lan"]
    assert by_family(outcomes) == [("spoofing", 2, 1, 1)]
    assert mistakes(outcomes[1:]) == [("lab/attack", "missed spoofing")]
