"""`nad-ctl` beside the running agent, in network namespaces of the test's own."""

import subprocess
from contextlib import suppress

import pytest

from support.collectors import wait_for
from support.history import metadata
from support.live_agent import LiveAgent
from support.network import own_site
from support.tshark import tshark_fields


@pytest.fixture
def site():
    with own_site() as site:
        site.client = site.attach("lan0", "192.168.7")
        yield site


def start(site, state, **settings):
    settings |= {"interfaces": ["lan0"], "state_dir": str(state.path)}
    return LiveAgent(site.gateway, state.path.parent, **settings).start()


def test_an_incident_is_listed_dismissed_and_closed_after_a_crash(site, state, tmp_path):
    agent = start(site, state)
    site.client.scan("192.168.7.1")
    (name,) = wait_for(lambda: state.ids("--open"))
    assert "lan0 is up" in state.text("status")
    state.text("packets", name, "--out", tmp_path / "scan.pcap")
    assert len(tshark_fields(tmp_path / "scan.pcap", "tcp.flags.syn == 1", "ip.src")) > 20

    state.text("dismiss", name, "--for", "1h")

    def is_silenced():
        site.client.scan("192.168.7.1", range(1, 200))
        return state.json("silences")[0]["hits"]

    wait_for(is_silenced)
    site.gateway.run("ip link set lan0 down")
    wait_for(lambda: state.run("status")[0] == 1)
    assert "interface lan0 is down" in state.run("status")[1]

    agent.process.kill()
    agent.process.wait()
    status, out, _ = state.run("status")
    assert (status, "crashed" in out, name in out) == (1, True, True)
    site.gateway.run("ip link set lan0 up")
    agent = start(site, state)
    wait_for(lambda: not state.ids("--open"))
    site.client.scan("192.168.7.1")
    assert agent.stop()["incidents"] == 0
    assert state.ids() == [name]
    state.text("report", "--out", tmp_path / "report.html")
    assert "the agent crashed" in (tmp_path / "report.html").read_text()


def test_status_names_the_output_that_fails(site, state):
    start(site, state, syslog=["tcp://127.0.0.1:514"])
    problem = "tcp://127.0.0.1:514: Connection refused"
    wait_for(lambda: problem in state.run("status")[1].partition("\n")[0])


def test_a_full_disk_stops_no_alert_and_loses_no_incident(site, state):
    state.path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", state.path], check=True)
    try:
        agent = start(site, state)
        wait_for(lambda: state.json("notices"))
        with suppress(OSError):
            (state.path / "filler").write_bytes(bytes(2_000_000))
        site.client.scan("192.168.7.1")
        alert = wait_for(agent.alerts)[0]
        wait_for(lambda: "disk is full" in state.run("status")[1])
        assert state.text("incidents") == "No incidents.\n"
        (state.path / "filler").unlink()
        assert wait_for(state.ids) == [metadata(alert, "incident_id")]
        wait_for(lambda: state.run("status")[0] == 0)
        agent.stop()
    finally:
        subprocess.run(["umount", "--lazy", state.path], check=True)
