"""With no history, check-ins and uploads are leads."""

import json

import numpy as np

from nad_training.lab.household import HOUR, MEGABYTE
from nad_training.lab.sessions import Manner
from nad_training.lab.takeovers import CONTROLLER, check_in, upload
from support.command import run_agent
from support.homes import CLOUD, LAPTOP, PLUG, Home, address, watch


def analyst_s_capture():
    home = Home().poll(PLUG, "api.plugmaker.com", CLOUD, 0, HOUR, sent=20, manner=Manner.KEPT_OPEN)
    home.browse(LAPTOP, 0, HOUR)
    check_in(home, LAPTOP, 60, count=50, period=60, jitter=0.2, domain="gate.evil-example.ru")
    upload(home, LAPTOP, 900, 80 * MEGABYTE, controller=CONTROLLER + 1)
    return home


def test_leads_are_ranked_in_the_closing_lines_the_summary_and_the_report(tmp_path):
    capture, summary, page = (tmp_path / name for name in ("in.pcap", "summary.json", "page.html"))
    run = run_agent(
        "-r", analyst_s_capture().saved(capture), "--summary", summary, "--report", page
    )
    leads = json.loads(summary.read_text())["leads"]
    assert [(lead["kind"], lead["src_ip"], lead["dest_ip"]) for lead in leads[:2]] == [
        ("beacon", address(LAPTOP), address(CONTROLLER)),
        ("upload", address(LAPTOP), address(CONTROLLER + 1)),
    ]
    assert run.stdout == ""
    lines = run.stderr.splitlines()
    assert "lead 1: regular check-ins" in lines[0]
    assert "50 check-ins with evil-example.ru" in lines[0]
    assert "80.0 MB sent" in lines[1]
    assert f"no incidents but {len(leads)} leads" in lines[-1]
    section = page.read_text().partition('id="leads"')[2].partition("</section>")[0]
    assert "evil-example.ru" in section
    assert "<svg" in section


def test_the_picture_has_the_times_of_the_latest_check_ins():
    picture = watch(Home().poll(PLUG, None, CLOUD, stop=HOUR, period=90))[0].leads()[0].picture
    assert (picture.seconds, picture.sizes) == (tuple(range(0, 32 * 90, 90)), (300,) * 32)


def test_check_ins_at_random_times_are_a_lead_only_if_they_are_alike():
    home = Home()
    times = home.dice.many.exponential(60, 60).cumsum()
    home.call(times, LAPTOP, CONTROLLER)
    home.call(times, LAPTOP, CLOUD, sent=home.dice.many.integers(100, 3000, 60))
    assert [lead.dest_ip for lead in watch(home)[0].leads()] == [address(CONTROLLER)]


def test_the_site_s_own_shared_server_is_no_lead():
    home = Home()
    for device in PLUG + np.arange(3):
        home.poll(int(device), None, LAPTOP, stop=HOUR, period=30, port=5432)
    assert watch(home)[0].leads() == []
