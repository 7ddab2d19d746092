import numpy as np

from nad_agent.config import Config
from nad_agent.meter.outbox import FLOW
from nad_agent.outputs.flow_csv import HEADER
from nad_agent.service.flow_log import FlowLog

FLOWS = np.zeros(1000, FLOW)


def rows(path):
    header, *lines = path.read_bytes().splitlines(keepends=True)
    assert header == HEADER
    return len(lines)


def test_every_rotated_file_has_the_header_and_no_flow_is_lost(tmp_path):
    log = FlowLog(Config(flows=tmp_path / "flows.csv", max_file_mb=1, keep_files=9))
    for _ in range(12):
        log.write(FLOWS)
    log.close()
    counts = [rows(path) for path in tmp_path.iterdir()]
    assert (len(counts) > 2, sum(counts)) == (True, 12_000)


def test_a_restart_appends_and_a_deleted_file_returns(tmp_path):
    config = Config(flows=tmp_path / "flows.csv")
    log = FlowLog(config)
    log.write(FLOWS)
    log.configure(config)
    log.write(FLOWS)
    assert rows(config.flows) == 2000
    config.flows.unlink()
    log.write(FLOWS)
    log.close()
    assert rows(config.flows) == 1000


def test_flows_that_cannot_be_written_are_counted_until_writing_works(tmp_path, monkeypatch):
    monkeypatch.setattr("nad_agent.service.flow_log.RETRY_SECONDS", 0)
    path = tmp_path / "later" / "flows.csv"
    log = FlowLog(Config(flows=path))
    log.write(FLOWS)
    path.parent.mkdir()
    log.write(FLOWS[:7])
    log.close()
    assert (log.lost, rows(path)) == (1000, 7)
