"""A name that a device chose stays text, from its packet to every output."""

import json
import os
import re

from scapy.layers.dhcp import BOOTP, DHCP
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Ether

from support.captures import at, pcap, read_rows
from support.collectors import Rsyslog
from support.command import run_agent
from support.wire import Wire

ADDRESS, MAC = "192.168.1.7", "02:00:c0:a8:01:07"
NAME = b'=cmd|"x",\x1b[2J\n<13> src=10.6.6.6; cam'


def test_through_the_terminal_syslog_cef_and_csv(tmp_path):
    ethernet = Ether(src=MAC, dst="ff:ff:ff:ff:ff:ff")
    request = BOOTP(chaddr=bytes.fromhex(MAC.replace(":", "")), ciaddr=ADDRESS) / DHCP(
        options=[("message-type", "request"), ("hostname", NAME), "end"]
    )
    arrival = [
        at(0, ethernet / ARP(hwsrc=MAC, psrc=ADDRESS, pdst="192.168.1.1")),
        at(
            1, ethernet / IP(src=ADDRESS, dst="255.255.255.255") / UDP(sport=68, dport=67) / request
        ),
    ]
    wire = Wire()
    wire.scan(10, ADDRESS, "192.168.1.1")
    (tmp_path / "in.pcap").write_bytes(pcap(arrival + wire.frames()))
    (tmp_path / "text").mkdir()
    with Rsyslog(tmp_path, "tcp").start() as cef, Rsyslog(tmp_path / "text", "tcp").start() as text:
        result = run_agent(
            *("-r", "in.pcap", "--flows", "flows.csv", "--eve", "eve.json"),
            *("--syslog", f"{cef.url}?message=cef", "--syslog", f"{text.url}?message=text"),
            cwd=tmp_path,
            env=os.environ | {"PYTHONIOENCODING": "ascii"},
        )
    events = list(map(json.loads, (tmp_path / "eve.json").read_text().splitlines()))
    assert "cam" in events[0]["alert"]["metadata"]["src_name"][0]
    assert len(cef.messages()) == len(text.messages()) == len(events)
    assert re.findall(r"\bsrc=(\S+)", cef.messages()[0]["msg"]) == [ADDRESS]
    assert re.search(r'; source: "[^";]*cam", address', text.messages()[0]["msg"])
    assert "cam" in result.stdout
    assert all(re.fullmatch(r"(2023-|  |$)[ -~]*", line) for line in result.stdout.split("\n"))
    cells = {cell for row in read_rows(tmp_path / "flows.csv") for cell in map(str, row.values())}
    assert not any("cam" in cell or cell.startswith("=") for cell in cells if cell[:2] != "1:")
