"""A capture's flows and incidents, for Python programs."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nad_agent.capture.files import CaptureSet
from nad_agent.incidents.alert import Alert
from nad_agent.meter.columns import flow_columns
from nad_agent.meter.outbox import FLOW
from nad_agent.meter.records import Records
from nad_agent.sensor import Sensor
from nad_agent.settings import SensorSettings
from nad_agent.summary import Summary


class Analysis(NamedTuple):
    flows: Records
    """One record per flow, named as the CSV's columns. Unknown round-trip times are NaN."""
    incidents: list[Alert]
    """Each incident's last alert, which has its totals, in order of their starts."""
    summary: Summary


def analyse(
    *captures: str | os.PathLike[str],
    detectors: Iterable[str] | None = None,
    models: str | os.PathLike[str] | None = None,
) -> Analysis:
    """Read captures as one stream, as `nad-agent --pcap` does. All flows are kept in memory.

    Raises `nad_agent.errors.NadError` if a capture or the models cannot be read.
    """
    if isinstance(detectors, str):
        detectors = [detectors]
    chunks = [_as_records(np.zeros(0, FLOW))]
    latest: dict[str, Alert] = {}
    sensor = Sensor(
        SensorSettings(
            None if detectors is None else tuple(detectors), Path(models) if models else None
        ),
        on_alert=lambda alert: latest.update({alert.incident_id: alert}),
        on_flows=lambda flows: chunks.append(_as_records(flows)),
    )
    files = CaptureSet([os.fspath(capture) for capture in captures])
    for frames in files.batches():
        sensor.feed(frames, flush=False)
    if files.faults:
        raise files.faults[0]
    sensor.finish()
    return Analysis(np.concatenate(chunks), list(latest.values()), sensor.summary(with_leads=True))


def _as_records(flows: Records) -> Records:
    columns = flow_columns(flows)
    # Signed and wide, so that sums and differences of counts do not wrap.
    types = [(name, "i8" if c.dtype.kind in "iu" else c.dtype) for name, c in columns.items()]
    records = np.zeros(len(flows), types)
    for name, column in columns.items():
        records[name] = column
    return records
