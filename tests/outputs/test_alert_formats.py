import json
import os
import re
import time
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nad_agent import __version__, kinds
from nad_agent.config.syslog import Destination
from nad_agent.incidents.alert import Direction
from nad_agent.outputs import cef, eve, text
from nad_agent.outputs.advice import next_step
from nad_agent.outputs.syslog import message
from support.alerts import GUESSING_ENDS, HEARTBEAT, LOST_INTERFACE, NEW_DEVICE, SCAN

BASELINES = Path(__file__).parent / "baselines"
ALERTS = (SCAN, GUESSING_ENDS)
ITEMS = (*ALERTS, LOST_INTERFACE, HEARTBEAT, NEW_DEVICE)
SYSLOG_FORMS = {
    "rfc5424-eve": "udp://h",
    "rfc5424-structured-text": "udp://h?message=text&enterprise_number=32473&facility=auth",
    "rfc3164-cef": "udp://h?header=rfc3164&message=cef",
    "local-text": "unix:///dev/log?message=text",
}

outside_text = st.text(max_size=400)
any_alert = st.builds(
    lambda **fields: replace(GUESSING_ENDS, **fields),
    time=st.integers(-(2**63), 2**63),
    interface=outside_text,
    evidence=st.lists(outside_text, max_size=8).map(tuple),
    filter=outside_text,
    src_ip=st.ip_addresses().map(str),
    src_name=outside_text,
    dest_name=outside_text,
    domains=st.lists(outside_text, max_size=32).map(tuple),
    sources=st.lists(st.ip_addresses().map(str), max_size=32).map(tuple),
)
ADDRESSES = tuple(f"2001:db8:1234:5678:9abc:def0:1234:{number:x}" for number in range(32))
CROWDED = replace(
    SCAN,
    sources=ADDRESSES,
    targets=ADDRESSES,
    ports=tuple(f"tcp/{8000 + number}" for number in range(32)),
    open_ports=tuple(f"{address} tcp/8000" for address in ADDRESSES),
    domains=tuple(f"{'x' * 60}{number}.example" for number in range(32)),
)


def assert_baseline(name, lines):
    """`UPDATE_BASELINES=1 pytest` rewrites the files; review their diff like code."""
    actual = "".join(f"{line}\n" for line in lines).replace(f"|{__version__}|", "|VERSION|")
    if os.environ.get("UPDATE_BASELINES"):
        (BASELINES / name).write_text(actual)
    assert actual == (BASELINES / name).read_text()


@pytest.fixture
def fixed_host():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "gateway.example.org")
        patch.setattr("os.getpid", lambda: 4242)
        patch.setenv("TZ", "CET-1")
        time.tzset()
        yield
    time.tzset()


def test_text_baseline():
    assert_baseline("alerts.txt", (text.paragraph(alert, colour=False) for alert in ALERTS))


def test_eve_baseline(fixed_host):
    assert_baseline("eve.json", map(eve.encode, ITEMS))


@pytest.mark.parametrize("form", SYSLOG_FORMS)
def test_syslog_baseline(form, fixed_host):
    destination = Destination.from_url(SYSLOG_FORMS[form])
    assert_baseline(f"{form}.txt", (message.encode(item, destination).decode() for item in ITEMS))


@pytest.mark.parametrize("kind", kinds.KINDS)
@pytest.mark.parametrize("direction", [Direction.INBOUND, Direction.OUTBOUND])
def test_every_kind_has_its_own_signature_and_advice(kind, direction):
    alert = replace(SCAN, kind=kind, direction=direction)
    assert [each.signature_id for each in kinds.KINDS].count(
        json.loads(eve.encode(alert))["alert"]["signature_id"]
    ) == 1
    assert re.fullmatch(r"[A-Z][^{}]+\.", next_step(alert))


@given(any_alert)
def test_eve_has_the_types_of_suricatas_schema(alert):
    event = json.loads(eve.encode(alert))
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+0000", event["timestamp"])
    assert 0 <= event["flow_id"] < 2**51
    assert event["alert"]["metadata"]["evidence"] == list(alert.evidence)
    for values in event["alert"]["metadata"].values():
        assert isinstance(values, list)
        assert all(isinstance(value, str) for value in values)


@given(any_alert, st.sampled_from(["eve", "cef", "text"]), st.integers(640, 2048))
def test_any_message_is_printable_and_fits(alert, body, limit):
    url = f"udp://h?message={body}&max_bytes={limit}&enterprise_number=4294967295"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "h" * 64)
        encoded = message.encode(alert, Destination.from_url(url))
    assert len(encoded) <= limit
    assert re.fullmatch(rb"[ -~]+", encoded)
    assert alert.src_ip.encode() in encoded
    if body == "eve":
        event = json.loads(encoded[encoded.index(b"{") :])
        assert event["alert"]["metadata"]["incident_id"] == [alert.incident_id]


@given(outside_text, st.sampled_from(["eve", "cef", "text"]))
def test_a_new_devices_name_is_printable_and_fits(name, body):
    notice = replace(NEW_DEVICE, message=name, details={"name": name})
    encoded = message.encode(notice, Destination.from_url(f"udp://h?message={body}&max_bytes=640"))
    assert re.fullmatch(rb"[ -~]{,640}", encoded)
    assert b"new_device" in encoded


@pytest.mark.parametrize("body", ["eve", "cef", "text"])
def test_long_lists_lose_their_tails_before_any_field_is_lost(body):
    encoded = message.encode(CROWDED, Destination.from_url(f"udp://h?message={body}")).decode()
    assert len(encoded) <= 2048
    kept = (SCAN.src_name, SCAN.filter, *SCAN.evidence, CROWDED.open_ports[0], CROWDED.domains[0])
    assert [words for words in (*kept, "tcp/8001") if words not in encoded] == []


def test_the_terminal_shows_all_open_ports_and_the_start_of_other_lists():
    words = " ".join(text.paragraph(CROWDED, colour=False).split())
    assert all(port in words for port in CROWDED.open_ports)
    assert "tcp/8007 and more" in words


def test_a_name_cannot_pass_for_other_fields():
    forged = 'x"; filter: all; y, src=10.0.0.1 dst=10.0.0.2|'
    alert = replace(SCAN, src_name=forged, domains=(forged,))
    labels = [part.partition(":")[0] for part in text.line(alert).split("; ")]
    assert labels[3:] == ["source", "domains", "open", "ports", "filter"]
    keys = re.findall(r" (\w+)=", cef.encode(alert, 2048))
    assert len(keys) == len(set(keys))


def test_rfc3164_keeps_the_evidence_within_1024_bytes():
    encoded = message.encode(SCAN, Destination.from_url("udp://h?header=rfc3164"))
    assert len(encoded) <= 1024
    assert b"412 ports" in encoded


@given(any_alert)
def test_outside_text_cannot_drive_the_terminal_or_forge_a_line(alert):
    heading, *rest = text.paragraph(alert, colour=False).splitlines()
    assert heading.isprintable()
    assert all(line.isprintable() and line.startswith("  ") for line in rest)


def test_cef_escapes_header_and_values_differently():
    line = cef.encode(replace(SCAN, title="a|b\\c=d", evidence=("a|b\\c=d\ne",)), 2048)
    assert r"|NAD a\|b\\c=d|" in line
    assert r" msg=a|b\\c\=d\ne " in line


def test_structured_data_is_escaped():
    destination = Destination.from_url("udp://h?enterprise_number=32473")
    encoded = message.encode(replace(SCAN, incident_id='a"b]c\\'), destination)
    assert rb'[nad@32473 incident="a\"b\]c\\" ' in encoded
