"""Alerts and notices in the Common Event Format."""

from nad_agent import __version__
from nad_agent.incidents.alert import Alert, Severity
from nad_agent.kinds import kind_named
from nad_agent.notices import Notice
from nad_agent.outputs.fitting import shortened_to_fit
from nad_agent.outputs.terminal import printable

_SEVERITIES = {Severity.HIGH: 8, Severity.MEDIUM: 6, Severity.LOW: 3, Severity.INFO: 1}
_HEADER_ESCAPES = str.maketrans({"\\": r"\\", "|": r"\|"})
_VALUE_ESCAPES = str.maketrans({"\\": r"\\", "=": r"\=", "\n": r"\n", "\r": r"\r"})


def encode(item: Alert | Notice, limit: int) -> str:
    """One line of ASCII, with as many of the extensions as fit."""
    if isinstance(item, Alert):
        text = _header(kind_named(item.kind).signature_id, item.title, _SEVERITIES[item.severity])
        room = limit - len(text)
        item = shortened_to_fit(item, lambda alert: len(" ".join(_alert_extensions(alert))) <= room)
        extensions = _alert_extensions(item)
    else:
        name = item.status.replace("_", " ") if item.details else "sensor health"
        text = _header(item.status, name, 7 if item.blind else 0)
        extensions = [
            _field("rt", item.time // 1000),
            _field("smac", item.details.get("mac")),
            _field("shost", item.details.get("name")),
            _field("msg", item.message),
        ]
    for extension in filter(None, extensions):
        if len(text) + len(extension) <= limit:
            text += extension + " "
    return text.rstrip()


def _header(event_class: int | str, name: str, severity: int) -> str:
    parts = ("nad-agent", "nad-agent", __version__, event_class, f"NAD {name}", severity)
    return "CEF:0|" + "".join(_escape_header(str(part)) + "|" for part in parts)


def _alert_extensions(alert: Alert) -> list[str]:
    """The most useful first."""
    if ":" in alert.src_ip:  # src and dst hold IPv4 only
        addresses = [
            _custom("c6a2", "Source IPv6 Address", alert.src_ip),
            _custom("c6a3", "Destination IPv6 Address", alert.dest_ip),
        ]
    else:
        addresses = [_field("src", alert.src_ip), _field("dst", alert.dest_ip)]
    return [
        _field("rt", alert.time // 1000),
        *addresses,
        _field("dpt", alert.dest_port),
        _field("proto", alert.proto),
        _field("cat", alert.kind),
        _field("act", alert.blocked_until and "blocked"),
        _field("externalId", alert.incident_id),
        _custom("cs1", "phase", alert.phase),
        _field("msg", "; ".join(alert.evidence)),
        _custom("cs6", "sourceVerified", "yes" if alert.source_verified else "no"),
        _field("shost", alert.src_name),
        _field("dhost", alert.dest_name),
        _field("nadDomains", ",".join(alert.domains)),
        _field("nadOpenPorts", ",".join(alert.open_ports)),
        _field("smac", alert.src_mac),
        _field("dmac", alert.dest_mac),
        _field("deviceInboundInterface", alert.interface),
        _field("start", alert.first_seen // 1000),
        _field("end", alert.last_seen // 1000),
        _custom("cs2", "direction", alert.direction),
        _custom("cs3", "detectors", ",".join(alert.detectors)),
        _custom("cfp1", "score", f"{alert.score:.2f}"),
        _custom("cs4", "filter", alert.filter),
        _custom("cs5", "communityId", alert.community_id),
        _field("nadSources", ",".join(alert.sources)),
        _field("nadTargets", ",".join(alert.targets)),
        _field("nadPorts", ",".join(alert.ports)),
    ]


def _field(key: str, value: object) -> str:
    return "" if value in (None, "") else f"{key}={_escape_value(str(value))}"


def _custom(key: str, label: str, value: str) -> str:
    return value and f"{key}Label={label} {_field(key, value)}"


def _escape_header(text: str) -> str:
    return _ascii(printable(text)).translate(_HEADER_ESCAPES)


def _escape_value(text: str) -> str:
    kept = "".join(char if char in "\r\n" else printable(char) for char in text)
    return _ascii(kept).translate(_VALUE_ESCAPES)


def _ascii(text: str) -> str:
    return text.encode("ascii", "backslashreplace").decode()
