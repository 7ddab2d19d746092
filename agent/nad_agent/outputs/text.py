"""Alerts for people."""

import textwrap

from nad_agent.incidents.alert import Alert, Phase, Severity
from nad_agent.outputs.advice import next_step
from nad_agent.outputs.terminal import printable
from nad_agent.outputs.times import clock

_VERBS = {Phase.START: "started", Phase.UPDATE: "continues", Phase.END: "ended"}
_COLOURS = {Severity.HIGH: "1;31", Severity.MEDIUM: "1;33", Severity.LOW: "1;36"}
_INDENT = " " * 12


def headline(alert: Alert) -> str:
    service = alert.proto if alert.dest_port is None else f"{alert.proto} port {alert.dest_port}"
    return (
        f"{alert.severity.name} {alert.title} {_VERBS[alert.phase]}: "
        f"{alert.src_ip} -> {alert.dest_ip} ({service}, {alert.direction})"
    )


def line(alert: Alert) -> str:
    """For a log. The incident comes before the evidence, which a size limit may cut."""
    parts = (f"{headline(alert)} [incident {alert.incident_id}]", *alert.evidence)
    return printable("; ".join((*parts, f"filter: {alert.filter}")))


def paragraph(alert: Alert, colour: bool) -> str:
    """For a terminal. Only an incident's first alert has the details that do not change."""
    heading = printable(headline(alert))
    if colour:
        code = "1" if alert.phase is Phase.END else _COLOURS.get(alert.severity, "1")
        heading = f"\x1b[{code}m{heading}\x1b[0m"
    rows = [("" if number else "Evidence", fact) for number, fact in enumerate(alert.evidence)]
    if alert.phase is Phase.START:
        rows += [
            ("Since", clock(alert.first_seen)),
            ("Where", _place(alert)),
            ("Filter", alert.filter),
            ("Next", next_step(alert)),
        ]
    else:
        rows += [("Seen", f"{clock(alert.first_seen)} to {clock(alert.last_seen)}")]
    found_by = f", found by {', '.join(alert.detectors)} (score {alert.score:.2f})"
    rows += [("Incident", alert.incident_id + (found_by if alert.detectors else ""))]
    lines = [f"{clock(alert.time)}  {heading}", *(_row(*row) for row in rows if row[1])]
    return "\n".join(lines) + "\n"


def _row(label: str, text: str) -> str:
    start = f"  {label}".ljust(len(_INDENT))
    if label == "Filter":  # on one line, to be copied
        return start + printable(text)
    return textwrap.fill(
        printable(text),
        100,
        initial_indent=start,
        subsequent_indent=_INDENT,
        break_on_hyphens=False,
    )


def _place(alert: Alert) -> str:
    parts = (
        alert.interface and f"interface {alert.interface}",
        alert.vlans and f"VLAN {'.'.join(map(str, alert.vlans))}",
        alert.src_mac and f"source MAC {alert.src_mac}",
        alert.dest_mac and f"destination MAC {alert.dest_mac}",
    )
    return ", ".join(part for part in parts if part)
