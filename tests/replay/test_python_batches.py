"""`iter_batches`, the Python interface for captures too large to hold."""

import numpy as np
import pytest

from nad_agent.api import analyse, iter_batches
from nad_agent.errors import NadError
from support.captures import pcap
from support.wire import Wire


@pytest.fixture
def capture(tmp_path):
    wire = Wire()
    for start in range(0, 2000, 400):
        wire.scan(start, "192.168.1.7", "192.168.1.1", range(1, 1501))
    (path := tmp_path / "scans.pcap").write_bytes(pcap(wire.frames()))
    return path


def test_batches_come_as_the_capture_is_read_and_add_up(capture):
    batches, whole = list(iter_batches(capture)), analyse(capture)
    assert batches[0].summary.packets < batches[-1].summary.packets == 15_000
    ports = np.concatenate([batch.flows["Dst Port"] for batch in batches])
    assert ports.tolist() == whole.flows["Dst Port"].tolist() == list(range(1, 1501)) * 5
    ends = [alert for batch in batches for alert in batch.alerts if alert.phase == "end"]
    assert ends == whole.incidents
    assert len(ends) == 5


def test_a_bad_capture_is_raised_after_the_others_results(capture, tmp_path):
    rows = []
    with pytest.raises(NadError, match="absent"):
        rows.extend(len(batch.flows) for batch in iter_batches(tmp_path / "absent", capture))
    assert sum(rows) == 7500
