"""Changes that must raise exactly one incident."""

import numpy as np
import pytest

from nad_agent.detectors.latency.baseline import centred
from nad_agent.detectors.latency.changes import ChangeFinder
from nad_agent.detectors.latency.wigner import wigner_distribution
from support.handshakes import (
    SECOND,
    addresses,
    connections,
    incidents,
    merged,
    office,
    periodic,
    random_change,
    steady,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def found(rows):
    return incidents(ChangeFinder().observe(rows))


def levels(rng, *stretches):
    """Steady stretches, each given as (connections, milliseconds)."""
    return np.concatenate([steady(rng, count, 1000 * mean) for count, mean in stretches])


@pytest.mark.parametrize(
    ("kind", "word"),
    [
        ("slow", "median"),
        ("erratic", "erratic"),
        ("periodic", "periodic"),
        ("drifting", "periodic"),
    ],
)
def test_one_change_is_one_incident_on_any_server(kind, word):
    for seed in range(30):
        rows, onset = random_change(np.random.default_rng(seed), kind)
        (change,) = found(rows)
        assert onset < change.row < onset + 600
        assert change.time == rows["time"][change.row]
        assert word in " ".join(change.evidence)
        assert 0.5 <= change.score <= 1
        assert not change.is_uplink


@pytest.mark.parametrize("before", [100, 200, 400])
def test_a_large_slowdown_of_a_server_with_no_baseline_yet(rng, before):
    rows = connections(
        levels(rng, (before, 20), (100, 160)), clients=rng.integers(0, 12, before + 100)
    )
    (change,) = found(rows)
    assert change.since == before * SECOND
    assert "at first" in change.evidence[0]


def test_a_finding_says_what_an_operator_can_check(rng):
    times = np.repeat([12_000, 48_000], [1500, 600])
    rows = connections(times, clients=np.where(rng.random(2100) < 0.7, 5, 6))
    rows["bytes_up"][1500:] = 9000
    (change,) = found(rows)
    assert change.evidence == (
        "median handshake 48 ms, usually 12 ms",
        "median upload 9,000 bytes, 500 bytes before",
    )
    assert (change.since, change.connections) == (1500 * SECOND, change.row - 1499)
    assert [change.server, change.client] == addresses([1, (1 << 23) + 5]).tolist()
    assert change.port == 443
    assert change.view.values == (12,) * change.view.change_index + (48,) * 128


def test_a_rhythm_shows_in_the_words_and_the_view(rng):
    times = steady(rng, 2100)
    times[1500:] = periodic(rng, times[1500:], 8)
    rows = connections(times)
    (change,) = found(rows)
    assert "every 8 connections" in change.evidence[0]
    view = change.view
    assert view.singular_values[0] > 2 * view.baseline_singular_values[0]
    picture = wigner_distribution(centred(np.array(view.values)))
    assert picture[-64].argmax() / len(picture) / 2 == pytest.approx(1 / 8, abs=0.005)


def test_a_newcomer_that_slows_the_server_for_everyone_is_named(rng):
    clients = np.concatenate([np.zeros(1500, int), rng.random(600) < 0.8])
    (change,) = found(connections(levels(rng, (1500, 20), (600, 100)), clients=clients))
    assert [change.client] == addresses((1 << 23) + 1).tolist()


def test_a_passing_attack_is_not_learned(rng):
    times = levels(rng, (1500, 20), (1200, 100), (3000, 20), (600, 100))
    assert len(found(connections(times))) == 2


@pytest.mark.parametrize("rate", [1 / 60, 1, 20])
def test_a_lasting_change_is_one_incident_and_then_the_baseline(rng, rate):
    times = levels(rng, (1500, 20), (60_000, 100), (600, 400))
    changes = ChangeFinder().observe(connections(times, rate))
    first, second = incidents(changes)
    assert not [change for change in changes if 40_000 < change.row < 61_500]
    assert first.row < 2100
    assert second.row > 61_500


def test_a_route_that_comes_back_is_reported_once(rng):
    times = levels(rng, (1500, 20), *[(5000, 100), (20_000, 20)] * 4)
    assert len(found(connections(times))) == 1


def test_a_pause_within_a_change_does_not_make_it_two(rng):
    rows = connections(levels(rng, (1500, 20), (1200, 100)))
    rows["time"][2000:] += 8 * 3600 * SECOND
    assert len(found(rows)) == 1


def test_one_server_among_many_is_not_the_uplink(rng):
    rows = office(rng, 60_000)
    rows["syn_ack"][(rows["server"] == addresses(2)) & (rows["time"] > 300 * SECOND)] *= 5
    (change,) = found(rows)
    assert ([change.server], change.is_uplink) == (addresses(2).tolist(), False)


def test_two_servers_that_change_apart_are_two_incidents(rng):
    early = connections(levels(rng, (1500, 20), (1500, 100)), server=1)
    late = connections(levels(rng, (2200, 20), (800, 100)), server=2)
    assert [change.is_uplink for change in found(merged(early, late))] == [False, False]


def test_two_servers_that_change_at_once_beside_healthy_ones_are_two_incidents(rng):
    rows = office(rng, 60_000)
    rows["syn_ack"][np.isin(rows["server"], addresses([1, 2])) & (rows["time"] > 300 * SECOND)] *= 5
    assert [change.is_uplink for change in found(rows)] == [False, False]


def test_a_slow_uplink_is_one_shared_incident(rng):
    rows = office(rng, 100_000)
    rows["syn_ack"][rows["time"] > 400 * SECOND] += 200_000
    (change,) = found(rows)
    assert change.is_uplink
    assert "uplink" in change.evidence[0]


@pytest.mark.parametrize("seed", range(12))
def test_servers_of_any_pace_that_change_together_are_one_incident(seed):
    assert len(found(uplink_change(np.random.default_rng(seed)))) == 1


def uplink_change(rng):
    kind, parts = rng.integers(3), []
    for server in range(rng.integers(3, 12)):
        rate = np.exp(rng.uniform(np.log(1 / 60), np.log(1000 if server else 1)))
        onset = rng.integers(600, 1500)
        times = steady(rng, onset + 2000, rng.uniform(5e3, 6e4))
        late = times[onset:]
        late[:] = (late + 2e5, late + rng.exponential(1e5, 2000), periodic(rng, late, 8))[kind]
        parts.append(connections(times, rate, server, start=1e6 - (onset - rng.random()) / rate))
    return merged(*parts)
