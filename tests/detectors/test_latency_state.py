"""Batches, bounds and baselines that outlive a run."""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nad_agent.detectors.latency import baseline
from nad_agent.detectors.latency import changes as latency
from nad_agent.detectors.latency.changes import ChangeFinder, LatencyState
from nad_agent.detectors.latency.series_table import (
    MAX_PROTECTED,
    MAX_SERVERS,
    WINDOW,
    SeriesTable,
)
from nad_agent.sensor import Sensor
from nad_agent.settings import SensorSettings
from nad_agent.state.keeper import StateKeeper
from nad_agent.state.saved import save_state, state_path
from nad_agent.streams.handshakes import HANDSHAKE
from support.handshakes import SECOND, connections, incidents, merged, office, steady


def scan(count, start):
    return connections(np.full(count, 900), 50, 1000 + np.arange(count), start=start)


def trained():
    detector = ChangeFinder()
    detector.observe(connections(steady(np.random.default_rng(0), 512), start=5000))
    return detector


def slowdown(start):
    return connections(steady(np.random.default_rng(1), 400, 100_000), start=start)


@cache
def eventful():
    rows = office(np.random.default_rng(0), 40_000)
    rows["syn_ack"][rows["time"] > 150 * SECOND] += 200_000
    rows = merged(rows, scan(10_000, start=100))
    detector = ChangeFinder()
    return rows, detector.observe(rows), detector


@settings(max_examples=15)
@given(st.lists(st.integers(0, 50_000), max_size=40).map(sorted))
def test_results_do_not_depend_on_batches(cuts):
    rows, expected, whole = eventful()
    detector = ChangeFinder()
    changes = [
        replace(change, row=change.row + start)
        for start, batch in zip([0, *cuts], np.split(rows, cuts), strict=True)
        for change in detector.observe(batch)
    ]
    assert changes == expected != []
    assert (detector.export(), detector.evicted) == (whole.export(), whole.evicted)


@given(st.lists(st.integers(0, 700), max_size=8), st.integers(1, 5))
def test_the_table_cuts_the_windows_that_plain_lists_do(batches, servers):
    rng, table, serial = np.random.default_rng(0), SeriesTable(), 0
    series, expected, windows = [[] for _ in range(servers)], [], []
    for size in batches:
        slots, samples = rng.integers(0, servers, size), np.zeros(size, HANDSHAKE)
        samples["time"] = serial + np.arange(size)
        windows += table.completed_windows(slots, samples)[1]["time"].tolist()
        table.store(slots, samples)
        for slot in slots:
            series[slot].append(serial)
            serial += 1
            count = len(series[slot])
            if count % (16 if WINDOW <= count < 512 else WINDOW) == 0:
                expected.append(series[slot][-WINDOW:])
    assert windows == expected


def test_a_scan_is_counted_and_leaves_learned_servers_alone():
    detector = trained()
    assert detector.observe(scan(200_000, start=6000)) == []
    assert detector.evicted >= 200_000 - MAX_SERVERS
    assert len(incidents(detector.observe(slowdown(20_000)))) == 1


def test_a_busy_server_is_learned_during_a_scan():
    rng = np.random.default_rng(0)
    busy = connections(np.concatenate([steady(rng, 1500), steady(rng, 600, 1e5)]), start=200)
    assert len(incidents(ChangeFinder().observe(merged(busy, scan(120_000, 0))))) == 1


def test_svds_are_budgeted_in_packet_time(monkeypatch):
    calls, plain = [], baseline.singular_values
    monkeypatch.setattr(baseline, "singular_values", lambda x: calls.append(1) or plain(x))
    times = steady(np.random.default_rng(0), 300_000)
    times[150_000:] *= 10
    ChangeFinder().observe(connections(times, 1e6, np.arange(300_000) % 250))
    assert 0 < len(calls) <= 2 * (latency.EXAMINATION_BURST + 1)


@pytest.mark.parametrize("codec", [msgspec.json, msgspec.msgpack])
def test_a_restored_baseline_works_at_once_on_another_clock(codec):
    detector = ChangeFinder()
    detector.restore(codec.decode(codec.encode(trained().export()), type=LatencyState))
    detector.observe(scan(20_000, start=-9000))
    assert detector.export() == trained().export()
    assert len(incidents(detector.observe(slowdown(-5000)))) == 1


def test_the_state_is_small_at_the_cap():
    step = np.arange(600 * 512)
    times = steady(np.random.default_rng(0), len(step))
    detector = ChangeFinder()
    detector.observe(connections(times, 100, step // 512, step % 8))
    state = detector.export()
    assert len(state.baselines) == MAX_PROTECTED
    assert len(msgspec.json.encode(state)) < 700_000


@pytest.mark.parametrize(
    "damage",
    [
        {"shapes": b"short"},
        {"usual": baseline.Measures(1, float("nan"), 3, 4, 0, 0)},
        {"usual": baseline.Measures(3, 2, 1, 4, 0, 0)},
        {"worst": baseline.Measures(1, 2, float("inf"), 4, 0, 0)},
        {"regulars": {b"no address": 1.0}},
        {"regulars": {bytes(16): -1.0}},
        {"usual": object()},
    ],
)
def test_nonsense_is_refused_and_changes_nothing(damage):
    detector = trained()
    state = detector.export()
    broken = {key: msgspec.structs.replace(old, **damage) for key, old in state.baselines.items()}
    with pytest.raises(ValueError, match="invalid latency baselines"):
        detector.restore(LatencyState(broken))
    assert detector.export() == state


def test_a_whole_file_of_nonsense_is_set_aside_and_stops_no_start(tmp_path, caplog):
    disordered = baseline.Measures(3, 2, 1, 4, 0, 0)
    broken = {
        server: msgspec.structs.replace(each, usual=disordered)
        for server, each in trained().export().baselines.items()
    }
    sensor = Sensor(SensorSettings(("wigner",)), print)
    form = sensor.detectors[-1].state_format
    save_state(tmp_path, form, LatencyState(broken))
    StateKeeper(tmp_path, sensor)
    assert "percentiles are out of order" in caplog.text
    assert not state_path(tmp_path, form).exists()
