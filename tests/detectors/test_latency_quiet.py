"""Ordinary traffic, which must raise nothing."""

import io
import subprocess

import numpy as np
import pytest

from nad_agent.detectors.latency import baseline
from nad_agent.detectors.latency.changes import ChangeFinder
from support.handshakes import SECOND, connections, drifting, home_week, office, periodic, steady

STEP = np.arange(4000)
LATE = STEP >= 1500
NOISE = steady(np.random.default_rng(0), len(STEP), mean=1)


def is_quiet(rows):
    return ChangeFinder().observe(rows) == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "times",
    [
        pytest.param(0 * STEP, id="all zero"),
        pytest.param(0 * STEP + 20_000, id="all equal"),
        pytest.param(300 + LATE * (STEP % 2), id="clock flicker"),
        pytest.param(NOISE * np.where(LATE, 4000, 40_000), id="faster"),
        pytest.param(NOISE * np.where(LATE, 900, 200), id="slower by under a millisecond"),
        pytest.param(NOISE * np.where(LATE, 40_000, 20_000), id="a somewhat longer route"),
        pytest.param(NOISE * np.where(LATE & (STEP < 1700), 4e5, 2e4), id="a brief queue"),
        pytest.param(NOISE * np.where(LATE & (STEP % 97 == 0), 1e6, 2e4), id="lone outliers"),
        pytest.param(NOISE * (20_000 + 8000 * np.sin(STEP)), id="always periodic"),
    ],
)
def test_harmless_series(times):
    assert is_quiet(connections(times))


def test_the_singular_values_decide(monkeypatch):
    """The other tests only choose the windows that get an SVD."""
    rng = np.random.default_rng(0)
    times = periodic(rng, 20_000 * NOISE, 8, noise=1)
    assert is_quiet(connections(times))
    times[LATE] = drifting(rng, times[LATE], "slides")
    assert not is_quiet(connections(times))
    monkeypatch.setattr(baseline, "singular_values", lambda pictures: pictures[..., 0] * 0 + 1)
    baseline._signature.cache_clear()
    assert is_quiet(connections(times))
    baseline._signature.cache_clear()


def test_bytes_and_the_clients_leg_never_decide():
    rows = connections(20_000 * NOISE)
    for field in ("bytes_up", "bytes_down", "ack"):
        rows[field][LATE] *= 100 * (1 + STEP[LATE] % 4)
    assert is_quiet(rows)


@pytest.mark.parametrize("far", [LATE & (STEP % 3 == 0), LATE & (STEP % 5 > 0)])
def test_a_far_client_that_joins_a_near_one(far):
    assert is_quiet(connections(NOISE * np.where(far, 90_000, 5000), clients=far))


def test_a_far_client_that_takes_over_a_young_server():
    far = STEP >= 150
    assert is_quiet(connections(NOISE * np.where(far, 90_000, 5000), clients=far)[:400])


def test_a_poller_that_starts_to_connect_in_pairs():
    second = LATE & (STEP % 2 == 1)
    rows = connections(NOISE * np.where(second, 250, 400))
    rows["time"] -= second * (SECOND - 1000)
    assert is_quiet(rows)


def test_an_office_with_a_minute_of_bufferbloat():
    rows = office(np.random.default_rng(0), 300_000)
    rows["syn_ack"][(rows["time"] > 500 * SECOND) & (rows["time"] < 560 * SECOND)] += 200_000
    assert is_quiet(rows)


@pytest.mark.parametrize("seed", [3, 10, 29, 33])
def test_a_week_at_home(seed):
    assert is_quiet(home_week(np.random.default_rng(seed)))


@pytest.mark.parametrize(
    "capture", ["iot-sentinel/HueBridge", "iot-sentinel/HueSwitch", "echo-voice/echo-2"]
)
def test_real_devices_whole_thinned_and_joined_late(shared, capture):
    fields = ["-eframe.time_relative", "-etcp.analysis.ack_rtt", "-eip.src"]
    syn_acks = "tcp.flags.syn == 1 && tcp.analysis.ack_rtt && ip && !icmp"
    path = shared / f"data/traffic/{capture}.pcap.gz"
    text = subprocess.check_output(["tshark", "-nr", path, "-Y", syn_acks, "-Tfields", *fields])
    time, rtt, server = np.loadtxt(io.BytesIO(text), str, unpack=True)
    rows = connections(rtt.astype(float) * SECOND, server=np.unique(server, return_inverse=True)[1])
    rows["time"] = np.maximum.accumulate(time.astype(float) * SECOND)
    assert len(rows) > 1000
    rng = np.random.default_rng(0)
    for start in range(0, 600, 20):
        assert is_quiet(rows[start:])
        assert is_quiet(rows[start:][rng.random(len(rows) - start) > 0.2])
