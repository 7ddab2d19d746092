"""Reads a manifest of labelled captures."""

from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent.detectors.attacks.manifest import BENIGN
from nad_agent.errors import NadError
from nad_agent.meter.records import ICMP, ICMPV6, TCP, UDP, Records, as_number
from nad_training.tables.reading import Table, read_table

_COLUMNS = (
    *("source", "split", "family", "tier"),
    *("attack_rule", "attack_start", "parties", "victims"),
)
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


def read_catalogue(path: Path, split: str) -> list[Entry]:
    """The captures of one split. `path` is a `manifest.csv`, or the folder that holds it."""
    table = read_table(path / "manifest.csv" if path.is_dir() else path)
    columns = {name: table.text(name).fillna("") for name in _COLUMNS}
    columns["file"] = table.cells[table.require("file")].astype(str).str.strip()  # not tidied
    entries = []
    for line in table.cells.index:
        try:
            entries.append(_entry(table, {name: cells[line] for name, cells in columns.items()}))
        except ValueError as error:
            raise NadError(f"{table.path}, line {line}: {error}") from None
    if not (chosen := [entry for entry in entries if entry.split == split]):
        raise NadError(f"{table.path} has no capture in the split {split!r}")
    return chosen


def _entry(table: Table, row: dict[str, str]) -> Entry:
    split, family, tier = (row[name].casefold() for name in ("split", "family", "tier"))
    if split not in ("train", "test"):
        raise ValueError(f"the split is {split!r}; write train or test")
    truth = Truth()
    if family not in ("", BENIGN):
        if tier not in ("core", "stretch"):
            raise ValueError(f"the tier of an attack is {tier!r}; write core or stretch")
        start = table.number(row["attack_start"] or "0")
        if start is None:
            raise ValueError(f"attack_start is {row['attack_start']!r}; write seconds since 1970")
        parties, victims = (
            frozenset(str(ip_address(text)) for text in row[name].split())
            for name in ("parties", "victims")
        )
        truth = Truth(family.replace(" ", "_"), tier, start, parties, victims)
    return Entry(table.path.parent / row["file"], row["source"], split, truth, row["attack_rule"])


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
