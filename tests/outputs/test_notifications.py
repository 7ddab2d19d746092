"""Through Apprise, to a web hook and a mail server."""

import json
import logging
import re
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nad_agent.config import Config
from nad_agent.incidents.alert import Phase, Severity
from nad_agent.outputs.builder import Outputs
from nad_agent.outputs.notify.messages import Backlog, Message, about_alert
from nad_agent.outputs.notify.pace import BURST, INTERVAL, Pace
from nad_agent.outputs.protocol import Run
from support.alerts import HEARTBEAT, LOST_INTERFACE, NEW_DEVICE, SCAN, numbered
from support.collectors import wait_for
from support.command import run_agent
from support.recipients import TOKEN, MailServer, WebHook


def live(*urls, **settings):
    return closing(Outputs(Config(notify=urls, **settings), Run(is_live=True)))


def titles(hook):
    return [message["title"].partition(": ")[2] for message in hook.messages]


def test_only_a_start_a_worsening_and_blindness_are_sent():
    steps = [
        (Phase.START, Severity.LOW),
        (Phase.UPDATE, Severity.MEDIUM),
        (Phase.UPDATE, Severity.MEDIUM),
        (Phase.UPDATE, Severity.HIGH),
        (Phase.UPDATE, Severity.MEDIUM),
        (Phase.END, Severity.HIGH),
    ]
    with WebHook() as hook, live(hook.url) as outputs:
        for phase, severity in steps:
            outputs.on_alert(replace(SCAN, phase=phase, severity=severity))
        for notice in (HEARTBEAT, NEW_DEVICE, LOST_INTERFACE):
            outputs.on_notice(notice)
    assert sorted(titles(hook)) == [
        'HIGH port scan has grown worse, 192.168.1.7 "hall camera" to 192.168.1.1',
        'MEDIUM port scan has grown worse, 192.168.1.7 "hall camera" to 192.168.1.1',
        "the sensor may miss attacks (interface lost)",
    ]


def test_a_storm_is_a_few_messages_that_count_every_incident():
    with WebHook() as hook, live(hook.url) as outputs:
        for number in range(1000):
            outputs.on_alert(numbered(number))
    counts = [re.match(r"([\d,]+) alerts|", title)[1] or "1" for title in titles(hook)]
    assert sum(int(count.replace(",", "")) for count in counts) == 1000
    assert len(counts) <= BURST + 1
    assert all(len(message["message"]) < 700 for message in hook.messages)


@given(st.lists(st.tuples(st.floats(0, 400), st.sampled_from(list(Severity)[:3]), st.booleans())))
def test_the_pace_loses_nothing_and_keeps_its_limits(arrivals):
    pace, now, sent, waiting_since = Pace(), 0.0, [], None
    for gap, severity, works in [*arrivals, (2 * INTERVAL, None, True)]:
        until = now + gap
        while (due := pace.due_at()) is not None and due <= until:
            now = max(now, due)
            taken = pace.take(now)
            (pace.sent if works else pace.failed)(taken, now)
            if works:
                assert now - waiting_since <= INTERVAL + 1e-6 or not all(a[2] for a in arrivals)
                sent.append(len(taken))
        now = until
        if severity:
            waiting_since = waiting_since if pace.backlog else now
            pace.backlog.extend(Backlog.of(Message(severity, f"topic {gap}", "title")))
    assert sum(sent) == len(arrivals)
    assert len(sent) <= 3 * (BURST + now / INTERVAL)


def test_something_worse_does_not_wait_behind_a_storm():
    pace = Pace()
    for _ in range(BURST):
        pace.backlog.extend(Backlog.of(Message(Severity.MEDIUM, "scan", "scan")))
        pace.sent(pace.take(0), 0)
    pace.backlog.extend(Backlog.of(Message(Severity.MEDIUM, "scan", "scan")))
    assert pace.due_at() == INTERVAL
    pace.backlog.extend(Backlog.of(Message(Severity.HIGH, "tunnel", "tunnel")))
    assert pace.due_at() == 0


def test_a_failed_send_is_retried_and_shows_no_token(caplog):
    caplog.set_level(logging.DEBUG, "nad_agent")
    with WebHook(refusals=1) as hook, live(hook.url) as outputs:
        outputs.on_alert(SCAN)
        wait_for(lambda: "cannot send to notify URL 1 (json): it answered 503" in caplog.text)
        health = repr(outputs.health())
        wait_for(lambda: hook.messages)
    assert len(hook.messages) == 1
    assert TOKEN not in caplog.text + health


def test_what_waits_goes_to_the_corrected_url():
    with WebHook(refusals=99) as wrong, WebHook() as right, live(wrong.url) as outputs:
        outputs.on_alert(SCAN)
        wait_for(lambda: outputs.health()["notify URL 1 (json)"].problem)
        outputs.configure(Config(notify=(right.url,)))
    assert len(right.messages) == 1


def test_the_test_alert_reaches_every_url_whatever_the_least_severity(tmp_path):
    with WebHook() as hook, MailServer() as mail:
        settings = {"notify": [hook.url, mail.url], "notify_severity": "high"}
        (tmp_path / "c.yaml").write_text(json.dumps(settings))
        result = run_agent("-c", tmp_path / "c.yaml", "--test-alert")
    assert (result.returncode, len(mail.messages)) == (0, 2)
    assert "test alert" in titles(hook)[0]
    assert "test alert" in mail.messages[0]["Subject"]
    assert "every user can read" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--notify {url}", 1, "could not send 1 notification to notify URL 1 (json): it answered"),
        ("--notify nosuch://{token}", 2, "notify URL 1 (nosuch): Apprise cannot use it"),
        ("--notify {token}", 2, "--notify: this is not a URL"),
        ("--notify {url} {url}", 2, "unrecognized arguments: json://…"),
        ("--notify {url} --notify {url}", 2, "each once"),
    ],
)
def test_no_error_shows_a_token(arguments, status, words):
    with WebHook(refusals=99) as hook:
        result = run_agent("--test-alert", *arguments.format(url=hook.url, token=TOKEN).split())
    assert (result.returncode, words in result.stderr) == (status, True)
    assert TOKEN not in result.stdout + result.stderr


def test_a_hostile_name_adds_no_header_markup_or_link_to_a_mail():
    name = "x\r\nBcc: c@example.org <b>"
    with MailServer() as mail, live(mail.url) as outputs:
        outputs.on_alert(replace(SCAN, src_name=name, evidence=(name,), domains=("bad.example",)))
    message = mail.messages[0]
    assert message["Bcc"] is None
    content = message.get_content()
    assert ("<b>" in content, "bad[.]example" in content) == (False, True)


@given(st.lists(st.sampled_from([*"@<>[]()*`\n:/. _a", "http", "com"])).map("".join))
def test_no_name_makes_a_mention_a_link_or_a_line(name):
    alert = replace(SCAN, src_name=name, evidence=(name,), domains=(name or "x",))
    title, body = Backlog.of(about_alert(alert)).title_and_body()
    assert (title.isprintable(), body.count("\n")) == (True, 3)
    assert not re.search(r"[@<*`]|://|\w\.[a-z]|\[(?![.:]\])", title + body)
