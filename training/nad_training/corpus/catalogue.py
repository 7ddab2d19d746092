"""Reads a manifest of labelled captures."""

import csv
from ipaddress import ip_network
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent.errors import NadError
from nad_agent.meter.records import ICMP, ICMPV6, TCP, UDP, Records, as_number

_PROTOCOLS = {"tcp": (TCP,), "udp": (UDP,), "icmp": (ICMP, ICMPV6), "arp": ()}


class Truth(NamedTuple):
    """What a capture holds. For a benign one, nothing is set."""

    family: str = ""
    tier: str = ""
    start: float = 0  # epoch seconds of the attack's first packet
    parties: frozenset[str] = frozenset()  # addresses that a true alert may name
    victims: frozenset[str] = frozenset()  # an alert that blames one is false


class Entry(NamedTuple):
    path: Path
    source: str
    split: str
    truth: Truth
    rule: str  # which packets are the attack
    credit: str
    licence: str


def read_catalogue(path: Path, split: str) -> list[Entry]:
    """The captures of one split. `path` is a `manifest.csv`, or the folder that holds it."""
    path = path / "manifest.csv" if path.is_dir() else path
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            entries = [_entry(path.parent, row) for row in csv.DictReader(file, restval="")]
    except KeyError as error:
        raise NadError(f"{path} has no column {error}; its header is split at commas") from None
    except (ValueError, csv.Error) as error:
        raise NadError(f"{path} is not a manifest of captures: {error}") from None
    if not (chosen := [entry for entry in entries if entry.split == split]):
        splits = ", ".join(sorted({entry.split for entry in entries} - {""})) or "none"
        raise NadError(f"{path} has no capture in the split {split!r}; its splits are: {splits}")
    return chosen


def _entry(folder: Path, row: dict[str, str]) -> Entry:
    truth = Truth(
        row["family"].strip(),
        row["tier"].strip(),
        float(row["attack_start"].strip() or 0),
        frozenset(row["parties"].split()),
        frozenset(row["victims"].split()),
    )
    file, source, split, rule = (row[n].strip() for n in ("file", "source", "split", "attack_rule"))
    return Entry(
        folder / file, source, split, truth, rule, row.get("credit", ""), row.get("licence", "")
    )


def matches_rule(rule: str, flows: Records) -> NDArray[np.bool_]:
    """Terms such as `host=10.0.0.0/8`, `port!=53`, `proto=udp` or `all`, joined by `&`."""
    ends, matches = flows["ends"], np.ones(len(flows), bool)
    for term in rule.split("&"):
        name, _, value = term.partition("=")
        match name.rstrip("!"):
            case "all":
                continue
            case "host":
                found = _within(ends["source"], value) | _within(ends["destination"], value)
            case "port" if value.isdecimal():
                found = (ends["source_port"] == int(value)) | (
                    ends["destination_port"] == int(value)
                )
            case "proto" if value in _PROTOCOLS:
                found = np.isin(ends["protocol"], _PROTOCOLS[value])
            case "arp_sender":
                found = np.zeros(len(flows), bool)
            case _:
                raise NadError(f"cannot read the term {term!r} of the attack rule {rule!r}")
        matches &= found != name.endswith("!")
    return matches


def _within(addresses: Records, text: str) -> NDArray[np.bool_]:
    try:
        network = ip_network(text, strict=False)
    except ValueError as error:
        raise NadError(f"in an attack rule: {error}") from None
    first, last = (divmod(as_number(network[n]), 1 << 64) for n in (0, -1))
    high, low = addresses["high"], addresses["low"]
    return np.asarray((first[0] <= high) & (high <= last[0]) & (first[1] <= low) & (low <= last[1]))
