"""Capturing machines have their clocks set, and some frames carry no real time."""

from datetime import UTC, datetime

import pytest

from nad_agent.detectors import detector_names
from support.captures import START, Metering, at, directions, meter, port_scan, udp, up

YEAR = 365 * 86400
DATAGRAM, OTHER = (bytes(up(udp(), port=port)) for port in (1, 2))


def stamp(row):
    return row["Timestamp"].replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("step", [-START, -20 * YEAR, -3600, -11, 3 * 86400, 50 * YEAR])
def test_flows_still_expire_and_keep_their_own_timestamps(step):
    frames = [at(0, DATAGRAM), at(step, OTHER), at(step + 121, up(udp(), port=3))]
    metering = Metering().feed(frames)
    metering.sensor.tick(frames[-1].time)
    assert list(map(stamp, metering.rows)) == [START, START + step]
    assert metering.finish().summary.clock_steps == 1


def test_a_step_back_splits_no_flow():
    (row,) = meter([at(time, DATAGRAM) for time in (0, 1, -YEAR, 2 - YEAR)]).rows
    assert (row["Total Fwd Packet"], row["Flow Duration"]) == (4, 3_000_000)


def test_a_leap_forward_ends_what_is_open():
    rows = meter([at(time, DATAGRAM) for time in (0, 1, YEAR, YEAR + 1)]).rows
    assert [row["Total Connection Flow Time"] for row in rows] == [1_000_000, 1_000_000]


def test_packets_a_little_out_of_order_are_no_step():
    assert meter([at(time, DATAGRAM) for time in (0, -10, 1)]).summary.clock_steps == 0


def test_a_capture_may_start_at_time_zero():
    (row,) = meter([at(time, DATAGRAM, start=0) for time in (0, 0, 1)]).rows
    assert (row["Timestamp"], row["Flow Duration"]) == (datetime(1970, 1, 1), 1_000_000)


@pytest.mark.parametrize("every", [1, 7, 30])
def test_stray_frames_at_time_zero_disturb_no_other_flow(every):
    clean, frames = [at(second, DATAGRAM) for second in range(300)], []
    for second, frame in enumerate(clean):
        frames += [frame, at(0, OTHER, start=0)] if second % every == 0 else [frame]
    assert [row for row in meter(frames).rows if row["Src Port"] == 1] == meter(clean).rows


@pytest.mark.parametrize("offset", [-YEAR, -60, 3600, YEAR])
def test_two_interleaved_clocks_do_not_shred_flows(offset):
    frames = []
    for tenth in range(500):
        frames += [at(tenth / 10, DATAGRAM), at(tenth / 10 + offset, OTHER)]
    rows = meter(frames).rows
    assert [row["Flow Duration"] for row in rows] == [pytest.approx(50e6, abs=3e5)] * 2


@pytest.mark.parametrize("batch_size", [1, 5, 1000])
@pytest.mark.parametrize(("lead", "strays"), [(3600, 1), (30, 1), (YEAR, 1), (3600, 8)])
def test_frames_stamped_ahead_split_no_flow(lead, strays, batch_size):
    clean = [at(second, DATAGRAM) for second in range(100)]
    frames = [*clean[:50], *(at(50 + lead + n / 10, OTHER) for n in range(strays)), *clean[50:]]
    metering = Metering()
    for start in range(0, len(frames), batch_size):
        metering.feed(frames[start : start + batch_size])
    (row,) = (row for row in metering.finish().rows if row["Src Port"] == 1)
    assert (row["Total Fwd Packet"], stamp(row)) == (100, START)
    assert row["Flow Duration"] == pytest.approx(99e6, abs=1e6)


def test_a_frame_stamped_ahead_splits_no_incident():
    scan = port_scan() + port_scan(3)
    alerts = [
        [(a.kind, a.phase, a.time) for a in meter(frames, detectors=detector_names()).alerts]
        for frames in (scan, [*scan[:1000], at(3600, OTHER), *scan[1000:]])
    ]
    assert alerts[0] == alerts[1] != []


def test_thousands_of_leaps():
    result = meter([at(number * 3 * 86400, DATAGRAM) for number in range(5000)])
    assert directions(result.rows) == [(1, 0)] * 5000
    assert stamp(result.rows[-1]) == START + 4999 * 3 * 86400


@pytest.mark.parametrize("step", [-START, -3600, 50 * YEAR])
def test_an_attack_after_a_step_alerts_in_the_captures_own_time(step):
    plain = meter(port_scan(), detectors=detector_names()).alerts
    stepped = meter([at(0, DATAGRAM), *port_scan(step)], detectors=detector_names()).alerts
    assert [alert.kind for alert in stepped] == [alert.kind for alert in plain] != []
    assert stepped[0].time == pytest.approx(plain[0].time + step * 10**6, abs=10**6)
