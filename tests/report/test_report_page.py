"""The page that the command writes, as Chromium shows it."""

import gzip
import os
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from nad_agent.capture.files import CaptureSet
from nad_agent.cli import main
from nad_agent.config import Config
from nad_agent.incidents.alert import Phase
from nad_agent.incidents.pictures import SeriesChange
from nad_agent.outputs.protocol import Run
from nad_agent.report.output import ReportFile
from nad_agent.report.page import MAX_DRAWN
from nad_agent.sensor import Sensor
from nad_agent.settings import SensorSettings
from nad_agent.statistics import Statistics
from nad_agent.summary import Summary
from support import captures
from support.alerts import GUESSING_ENDS, numbered
from support.browser import MARKUP, PHONE, open_and_check, text, texts
from support.captures import ETHERNET, at, handshake, pcap, port_scan, udp, up
from support.homes import CLOUD, CLOUD_NAME, PLUG, Home
from support.tshark import tshark_fields


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def show(tab, page, tmp_path):
    """Replays the bytes of a capture, and opens the report."""

    def show(content, *options, name="input.pcap", status=0):
        (tmp_path / name).write_bytes(content)
        assert main(["-r", str(tmp_path / name), *options, "--report", str(page)]) == status
        assert tmp_path.name not in page.read_text("utf-8")
        open_and_check(tab, page)

    return show


@pytest.fixture(scope="module")
def demo_page(demo):
    page = demo.with_suffix(".html")
    assert main(["-r", str(demo), "--report", str(page)]) == 0
    return page


def packets_printed_by(command, folder):
    result = subprocess.run(command, shell=True, cwd=folder, capture_output=True, check=True)
    return len(result.stdout.splitlines())


@pytest.mark.parametrize("width", [PHONE, 700, 1280])
def test_the_demo_shows_its_incidents(tab, demo_page, width):
    open_and_check(tab, demo_page, width)
    assert text(tab, "h1").startswith("5 incidents found; most severe: port scan")
    titles = [heading.split("\n")[1] for heading in texts(tab, "article h2")]
    assert titles == ["Port scan", "DNS tunnel", "ARP spoofing", "SYN flood", "Latency change"]
    assert len(texts(tab, "#traffic .badge")) == 5
    assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
    assert len(texts(tab, "#incident-5 img")) == 3
    assert "hallway-camera" in text(tab, "#incident-1")
    assert "port scan" in texts(tab, ".story .marked")[0]
    assert "printer" in text(tab, "#devices")


def test_top_talkers_agree_with_tshark(tab, demo, demo_page):
    sizes, packets = Counter(), Counter()
    for *hosts, length, header in tshark_fields(
        demo, "ip", "ip.src", "ip.dst", "ip.len", "ip.hdr_len"
    ):
        sizes.update(dict.fromkeys(hosts, int(length) - int(header)))
        packets.update(hosts)
    tab.open(demo_page)
    rows = [row.split() for row in texts(tab, "#talkers div:first-child > table tbody tr")]
    expected = [(host, f"{packets[host]:,}") for host, _ in sizes.most_common(10)]
    assert [(row[0], row[-2]) for row in rows] == expected
    assert "Approximate" not in text(tab, "#talkers")


def test_the_copied_command_selects_the_scan(tab, demo, demo_page):
    tab.open(demo_page)
    tab.click("#incident-1 .copy:nth-child(2) button")
    readings = (tab.evaluate("navigator.clipboard.readText()") for _ in range(1000))
    command = next(filter(None, readings))  # the page writes it asynchronously
    assert command.startswith("tcpdump -nr demo.pcap 'host ")
    assert packets_printed_by(command, demo.parent) == 2010


def test_without_a_clipboard_the_button_selects_the_filter(tab, demo_page):
    tab.open(demo_page)
    tab.evaluate("delete Navigator.prototype.clipboard")
    tab.click("#incident-1 .copy button")
    assert tab.evaluate("getSelection().toString()") == texts(tab, ".copy code")[0]


def test_the_policy_stops_a_script_that_is_not_the_page_s_own(tab, demo_page, page):
    page.write_bytes(demo_page.read_bytes() + b"<script>window.ran = true</script>")
    tab.open(page)
    assert tab.evaluate("window.ran") is None
    assert tab.complaints()


def test_the_same_capture_gives_the_same_page(demo, demo_page, page):
    assert main(["-r", str(demo), "--report", str(page)]) == 0
    assert page.read_bytes() == demo_page.read_bytes()


@pytest.mark.parametrize("name", [f"{MARKUP}.pcap", "-w", "-", "-my scan.pcap.gz"])
def test_a_file_name_stays_text_in_the_page_and_the_command(show, tab, tmp_path, name):
    content = pcap(port_scan())
    show(gzip.compress(content) if name.endswith(".gz") else content, name=name)
    assert text(tab, ".subject strong") == name
    assert packets_printed_by(texts(tab, ".copy code")[1], tmp_path) == len(port_scan())
    assert not (tmp_path / "x").exists()


def test_an_undecodable_file_name_is_spelled_out(show, tab):
    show(pcap(port_scan())[:-5], name=os.fsdecode(b"caf\xe9\n.pcap"))
    assert "caf\\udce9\\n.pcap ends mid-record" in text(tab, "#problems")
    assert texts(tab, ".copy code")[1].startswith("tcpdump -nr FILE ")


def test_an_interface_name_stays_text(show, tab):
    name = MARKUP.encode().ljust(64)
    interface = captures.interface_block(options=b"\x02\0\x40\0" + name + bytes(4))
    show(captures.SECTION + interface + b"".join(map(captures.packet_block, port_scan())))
    assert f"interface {MARKUP}" in text(tab, "article")


@pytest.mark.parametrize(
    ("frames", "options", "verdict"),
    [
        ([], (), "Nothing was checked"),
        ([at(0, ETHERNET / bytes(50))], (), "Nothing was checked"),
        (handshake(), ("--filter", "udp"), "Nothing was checked"),
        ([at(0, up(udp()))], (), "No incident found."),
        (port_scan(), ("--detectors", "none"), "Traffic was metered but not checked"),
        (port_scan(), ("--detectors", "wigner"), "No incident found; looked only for changes in"),
    ],
)
def test_the_verdict_claims_no_more_than_was_checked(show, tab, frames, options, verdict):
    show(pcap(frames), *options)
    assert text(tab, "h1").startswith(verdict)
    assert bool(texts(tab, ".clear")) == (verdict == "No incident found.")


@pytest.mark.parametrize(
    ("name", "width", "host", "controller", "sent", "before"),
    [
        ("emotet", 1280, "10.1.6.206", "5.2.136.90", "170", "200 kB from seo.udaipurkart.com"),
        ("stealer-upload", PHONE, "10.7.10.47", "194.26.135.119", "563", "from guiatelefonos.com"),
        ("meterpreter-psexec", 700, "192.168.10.31", "192.168.10.50", "10.2", "to tcp/445 from"),
    ],
)
def test_an_infection_is_told(tab, page, shared, name, width, host, controller, sent, before):  # noqa: PLR0913, PLR0917
    capture = shared / f"data/hosts/infected/{name}.pcap.gz"
    assert main(["-r", str(capture), "--report", str(page)]) == 0
    open_and_check(tab, page, width)
    assert text(tab, "header.medium h1").startswith(f"{host} shows signs of infection")
    assert "Not judged: the habits of" in text(tab, "h1")
    assert texts(tab, ".story dd")[0].startswith(controller)
    first = " ".join(texts(tab, ".story .marked")[0].split())
    assert all(part in first for part in (f"{controller} none", f"{sent} kB", before)), first
    assert not texts(tab, "#leads")


def test_a_weak_lead_is_no_all_clear_and_talkers_have_names(show, tab):
    show(Home().poll(PLUG, CLOUD_NAME, CLOUD, stop=3600, period=60).to_pcap())
    assert text(tab, "header.unsure h1").startswith("No incident found, but 1 weak lead below.")
    assert CLOUD_NAME in text(tab, "#talkers")


def test_a_quiet_capture_shows_its_traffic_and_what_was_skipped(show, tab):
    show(pcap([*handshake(), at(1, ETHERNET / bytes(50)), at(2, up(udp()), start=0)]))
    assert "TCP port 9000" in text(tab, "#talkers")
    assert "1\tpacket: not IP" in text(tab, "#skipped")
    assert "clock stepped 1 time." in text(tab, "#problems")
    assert len(texts(tab, ".chart")) == 2


def test_allowed_findings_are_no_all_clear(show, tab, tmp_path):
    (tmp_path / "config.yaml").write_text(f"allow: [{{sources: [{captures.CLIENT}]}}]")
    show(pcap(port_scan()), "--config", str(tmp_path / "config.yaml"))
    assert (
        text(tab, "h1").splitlines()[0]
        == "No incident found, other than what was allowed or dismissed."
    )


def test_a_damaged_capture_gets_a_page_that_says_so(show, tab):
    show(pcap(handshake()) + b"\xff" * 100, status=1)
    assert text(tab, "h1").splitlines()[0] == "No incident found in the part that was read."
    assert "input.pcap: damaged after 3 frames" in text(tab, "#problems")


def test_an_interrupted_run_gets_a_page_that_says_so(show, tab, monkeypatch):
    feed = Sensor.feed

    def feed_then_interrupt(*arguments, **options):
        feed(*arguments, **options)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Sensor, "feed", feed_then_interrupt)
    show(pcap(port_scan()), status=130)
    assert text(tab, "h1").startswith("1 incident found in the part that was read: port scan")
    assert "interrupted by a signal after 799 packets" in text(tab, "#problems")


def test_the_fullest_page_is_under_5_mb(tab, page):
    noise = tuple(np.random.default_rng(0).random(256))
    view = SeriesChange(MARKUP, r"$\broken{ <b>", noise, 128, noise[:16], noise[16:32])
    paths = [f"{'&' * 240}{number}.pcap" for number in range(100)]
    missing = CaptureSet(paths)
    assert list(missing.batches()) == []
    run = Run(False, paths, missing, sensor=Sensor(SensorSettings(()), print), is_over=True)
    report = ReportFile(Config(report=page), run)
    report.on_frames(captures.batch(port_scan(start=GUESSING_ENDS.time // 10**6 - 1)).index)
    address = "2001:db8" + ":abcd" * 6
    fullest = {
        "phase": Phase.END,
        "picture": view,
        "interface": '"' * 65_535,
        "src_ip": address,
        "src_name": '"' * 255,
        "domains": ('"' * 253,) * 32,
        **dict.fromkeys(("sources", "targets", "open_ports"), (address,) * 32),
    }
    for number in range(5000):
        report.on_alert(replace(numbered(number), **fullest))
    statistics = Statistics(Summary(packets=799, flows=799), {}, {})
    report.on_statistics(statistics)
    assert page.stat().st_size < 5_000_000
    open_and_check(tab, page)
    assert text(tab, "h1").startswith("5,000 incidents")
    assert "left out: 4,900 incidents" in text(tab, "#incidents")
    assert "80 more problems" in text(tab, "#problems")
    assert len(texts(tab, ".panels")) == MAX_DRAWN


@pytest.mark.parametrize("library", ["jinja2", "matplotlib"])
def test_a_missing_extra_is_refused_before_the_replay(demo, page, library):
    program = f"import sys; sys.modules[{library!r}] = None; from nad_agent.cli import main; "
    command = [sys.executable, "-c", f"{program}sys.exit(main())", "-r", demo, "--report", page]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, page.exists()) == (2, "", False)
    (line,) = result.stderr.splitlines()
    assert 'pip install ".[report]"' in line


def test_a_full_disk_is_one_line(demo, capsys):
    assert main(["-r", str(demo), "--detectors", "none", "--report", "/dev/full"]) == 1
    assert capsys.readouterr().err.endswith("cannot write the report: No space left on device\n")
