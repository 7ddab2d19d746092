"""Asks the other servers whether they changed too, which points to the uplink."""

import numpy as np

from nad_agent.detectors.latency.baseline import LEAST_SLOWDOWN
from nad_agent.detectors.latency.causes import OtherServers
from nad_agent.detectors.latency.diagnosis import Diagnosis
from nad_agent.detectors.latency.series_table import WINDOW, SeriesTable
from nad_agent.detectors.latency.server_watch import Run, ServerWatch

LEAST_EARLIER_SAMPLES = 3
LEAST_SURE_SAMPLES = 16


def ask_other_servers(
    table: SeriesTable, watches: dict[int, ServerWatch], slot: int, run: Run, found: Diagnosis
) -> OtherServers:
    """About the time in which `run`, which is on `slot`, was found to be a change.

    Single connections count, so that the busiest server need not wait for the others' windows.
    """
    start = max(run.onset.time, found.start)
    others = np.flatnonzero((table.counts > 0) & (table.last_seen() >= start))
    others = others[others != slot]
    times = table.rings["syn_ack"][others]
    filled = np.arange(WINDOW) < table.counts[others, None]
    during = filled & (table.rings["time"][others] >= start)

    # Each is compared with its baseline, and with the upper quartile of its earlier times.
    before = filled & (table.rings["time"][others] < run.onset.time)
    earlier = before.sum(axis=1)
    ordered = np.sort(np.where(before, times, np.inf))
    usual = ordered[np.arange(len(others)), 3 * earlier // 4]
    usual[earlier < LEAST_EARLIER_SAMPLES] = np.nan
    straying = np.zeros(len(others), bool)
    for index, watch in enumerate(map(watches.get, others.tolist())):
        if watch and watch.baseline:
            usual[index] = np.fmax(usual[index], watch.baseline.usual.high)
            if watch.run and not watch.run.is_dismissed:
                straying[index] = watch.run.onset.coincides_with(run.onset)

    if found.delay is None:
        heard, changed = during.all(axis=1), straying  # a few connections show no rhythm
    else:
        late = during & (times > usual[:, None] + max(LEAST_SLOWDOWN, found.delay / 4))
        heard, changed = ~np.isnan(usual), straying | (3 * late.sum(axis=1) >= during.sum(axis=1))
    sure = straying | (changed & (during.sum(axis=1) >= LEAST_SURE_SAMPLES))
    return OtherServers(
        heard=int((heard | changed).sum()),
        changed=int(changed.sum()),
        surely_changed=int(sure.sum()),
        changed_for_a_window=int(straying.sum()),
    )
