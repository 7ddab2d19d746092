"""Each folder here has a generator of traffic, and the incidents expected in it, or none."""

import runpy
from pathlib import Path

import pytest
import yaml

from nad_agent.incidents.alert import Phase
from support.captures import batch
from support.incidents import incidents_of
from support.wire import Wire

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/traffic.py"))


def frames_of(folder):
    wire = Wire()
    runpy.run_path(folder / "traffic.py")["write"](wire)
    return wire.frames()


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_scenario_gives_its_incidents(folder):
    expected = yaml.safe_load((folder / "expected.yaml").read_text())
    incidents = incidents_of([batch(frames_of(folder))])

    assert [alerts[-1].kind for alerts in incidents] == [each["kind"] for each in expected]
    for alerts, fields in zip(incidents, expected, strict=True):
        last = vars_of(alerts[-1])
        assert {name: last[name] for name in fields} == fields
        assert [alerts[0].phase, alerts[-1].phase] == [Phase.START, Phase.END]
        assert len(alerts) <= 6


def vars_of(alert):
    fields = {name: getattr(alert, name) for name in alert.__slots__}
    return fields | {"detectors": list(alert.detectors)}


@pytest.mark.parametrize(
    ("name", "count"), [("steady-server", 0), ("erratic-server", 1), ("periodic-server", 1)]
)
def test_wigner_alone(name, count):
    frames = frames_of(Path(__file__).parent / name)
    assert len(incidents_of([batch(frames)], detectors=["wigner"])) == count


@pytest.mark.parametrize("name", ["scan-then-guessing", "erratic-server", "forged-syn-flood"])
@pytest.mark.parametrize("size", [97, 5000])
def test_alerts_do_not_depend_on_batch_size(name, size):
    frames = frames_of(Path(__file__).parent / name)
    batches = [batch(frames[start : start + size]) for start in range(0, len(frames), size)]

    def told(incidents):
        return [vars_of(a) | {"score": round(a.score, 4)} for alerts in incidents for a in alerts]

    whole = told(incidents_of([batch(frames)]))
    assert whole
    assert told(incidents_of(batches)) == whole


def test_repeated_scan_is_followed_to_its_last_round():
    frames = frames_of(Path(__file__).parent / "repeated-scan")
    (alerts,) = incidents_of([batch(frames)])
    assert alerts[-1].last_seen == pytest.approx(frames[-1].time, abs=2_000_000)
