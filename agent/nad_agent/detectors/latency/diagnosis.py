"""Whether a server's straying windows are a real change, and how to say so to an operator."""

from dataclasses import dataclass
from statistics import median

import numpy as np

from nad_agent.detectors.latency.baseline import (
    LEAST_RHYTHM,
    LEAST_SLOWDOWN,
    SPECTRUM_LENGTH,
    Baseline,
    Measures,
    Symptom,
    centred,
    measure,
    period_shares,
    signatures,
)
from nad_agent.detectors.latency.series_table import WINDOW
from nad_agent.detectors.latency.wigner import Floats
from nad_agent.meter.records import Records

LEAST_REGULAR_ROWS = 32
LEAST_PROMINENCE = 8
SIDE_SERIES = {"ack": "SYN/ACK to ACK time", "bytes_up": "upload", "bytes_down": "download"}
SIDE_FACTOR = 2
SIDE_DISTANCE = 0.2


@dataclass(frozen=True, slots=True)
class Diagnosis:
    score: float
    evidence: tuple[str, ...]
    signature: Floats  # the mean over the windows


def diagnose(baseline: Baseline, windows: Records, measures: list[Measures]) -> Diagnosis | None:
    """Judge windows that each show a symptom. None if they do not add up to a change."""
    times = windows["syn_ack"].astype(float)
    swings = centred(times)
    usual, now = baseline.usual, Measures._make(map(median, zip(*measures, strict=True)))
    residuals = _residuals(baseline, windows)
    found: list[tuple[float, str]] = []  # each with its multiple of the limit

    strayed = all(baseline.symptoms(window) & ~Symptom.PERIODIC for window in measures)
    if strayed and (residuals is None or _regulars_strayed(usual, now, residuals)):
        if now.median > baseline.slow_limit:
            said = f"median handshake {_ms(now.median)}, usually {_ms(usual.median)}"
            found.append((now.median / baseline.slow_limit, said))
        else:
            said = f"handshakes turned erratic: most take {_band(now)}, usually {_band(usual)}"
            found.append((now.jitter / baseline.jitter_limit(now), said))

    peak = _common_period(swings, baseline.rhythm_limit)
    periodic = (
        peak > 0
        and all(Symptom.PERIODIC in baseline.symptoms(window) for window in measures)
        and (residuals is None or _regulars_swing(peak, swings, residuals))
        and not _follows_bursts(peak, swings, windows)
    )
    if not (found or periodic):
        return None

    signature = signatures(swings).mean(axis=0)
    usual_signature, limit = baseline.signature()
    distance = float(np.linalg.norm(signature - usual_signature))
    if periodic and distance > limit:
        said = (
            f"handshake times turned periodic: they swing from {_band(now)} every "
            f"{SPECTRUM_LENGTH / peak:.3g} connections "
            f"(Wigner-SVD distance {distance:.2f}, limit {limit:.2f})"
        )
        found.insert(0, (distance / limit, said))
    if not found:
        return None
    excess, evidence = zip(*found, strict=True)
    return Diagnosis(1 - 0.5 / max(1, *excess), evidence, signature)


def side_evidence(before: Records, window: Records) -> list[str]:
    """What else changed with the handshakes. These series follow users, so they never decide."""
    said = []
    for field, name in SIDE_SERIES.items():
        old, new = (rows[field][~np.isnan(rows[field])].astype(float) for rows in (before, window))
        if min(len(old), len(new)) < WINDOW // 2:
            continue
        show, least = (_ms, LEAST_SLOWDOWN) if field == "ack" else ("{:,.0f} bytes".format, 100)
        was, now = float(np.median(old)), float(np.median(new))
        if max(was, now) > SIDE_FACTOR * min(was, now) + least:
            said.append(f"median {name} {show(now)}, {show(was)} before")
        elif len(old) == len(new) == WINDOW and _turned_periodic(np.stack([old, new])):
            said.append(f"{name} per connection turned periodic")
    return said


def _turned_periodic(pair: Floats) -> bool:
    old, new = measure(pair)
    if not old.rhythm < LEAST_RHYTHM < new.rhythm:
        return False
    return bool(np.linalg.norm(np.diff(signatures(centred(pair)), axis=0)) > SIDE_DISTANCE)


def _residuals(baseline: Baseline, windows: Records) -> Floats | None:
    """Each time less its own client's usual time; NaN for strangers. None if regulars are few.

    A change in who connects, from near or far, moves the series and leaves these alone.
    """
    residuals = np.full(windows.shape, np.nan)
    for client, usual in baseline.regulars.items():
        own = windows["client"] == np.void(client)
        residuals[own] = windows["syn_ack"][own] - usual
    return residuals if np.count_nonzero(~np.isnan(residuals)) >= LEAST_REGULAR_ROWS else None


def _regulars_strayed(usual: Measures, now: Measures, residuals: Floats) -> bool:
    """False when the slow connections are all those of clients that are new, or always slow."""
    least = max(0.75 * (usual.high - usual.low), (now.high - usual.high) / 3)
    return bool(np.nanpercentile(abs(residuals), 85) > least)


def _regulars_swing(peak: int, swings: Floats, residuals: Floats) -> bool:
    """False when the period comes from near and far clients that take turns."""
    known = ~np.isnan(residuals)
    reach = abs(swings).max()  # one outlier must not pass for a swing
    own = np.where(known, residuals - np.nanmedian(residuals), 0).clip(-reach, reach)
    wave = np.exp(-2j * np.pi * peak / SPECTRUM_LENGTH * np.arange(WINDOW))
    return bool(np.median(abs(own @ wave)) > known.mean() * np.median(abs(swings @ wave)) / 2)


def _common_period(swings: Floats, limit: float) -> int:
    """The spectrum's bin of a period that is strong and sharp in every window, or 0."""
    shares = period_shares(swings)
    weakest = shares.min(axis=0)
    peak = int(weakest.argmax())
    # A queue that wanders has a broad hump, which now and then peaks in one place by chance.
    apart = abs(np.arange(len(weakest)) - peak) * WINDOW / SPECTRUM_LENGTH
    flanks = shares[:, (apart >= 1.5) & (apart <= 4)].mean()
    is_sharp = shares[:, peak].mean() > LEAST_PROMINENCE * flanks
    return peak if is_sharp and weakest[peak] > limit else 0


def _follows_bursts(peak: int, swings: Floats, windows: Records) -> bool:
    """The first connection of a burst finds caches cold, which costs under a millisecond."""
    pacing = centred(np.log1p(np.diff(windows["time"], prepend=windows["time"][:, :1])))
    return bool(
        swings.std() < LEAST_SLOWDOWN / 2
        and pacing.std() > 0.5
        and period_shares(pacing)[:, peak].min() > LEAST_RHYTHM
    )


def _ms(microseconds: float) -> str:
    return f"{microseconds / 1000:{'.3g' if microseconds < 100_000 else ',.0f'}} ms"


def _band(measures: Measures) -> str:
    return f"{_ms(measures.low)} to {_ms(measures.high)}"
