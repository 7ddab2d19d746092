"""One syslog message, without its framing."""

import os
import re
import socket

from nad_agent.config.syslog import Body, Destination, Transport
from nad_agent.incidents.alert import Alert, Phase, Severity
from nad_agent.notices import Notice
from nad_agent.outputs import cef, eve, text
from nad_agent.outputs.fitting import shortened_to_fit
from nad_agent.outputs.terminal import printable
from nad_agent.outputs.times import utc

APP_NAME = "nad-agent"

_ERROR, _WARNING, _NOTICE, _INFORMATIONAL = 3, 4, 5, 6
_LEVELS = {
    Severity.HIGH: _ERROR,
    Severity.MEDIUM: _WARNING,
    Severity.LOW: _NOTICE,
    Severity.INFO: _INFORMATIONAL,
}
_PARAMETER_ESCAPES = str.maketrans({char: f"\\{char}" for char in '"\\]'})


def encode(item: Alert | Notice, destination: Destination) -> bytes:
    """Printable ASCII, within the destination's size limit."""
    make_header = _rfc5424 if destination.is_rfc5424 else _rfc3164
    header = f"<{destination.facility * 8 + _level(item)}>{make_header(item, destination)} "
    room = destination.size_limit - len(header)
    if destination.message is Body.EVE:
        return (header + eve.encode(item, room)).encode("ascii")
    if destination.message is Body.CEF:
        return (header + cef.encode(item, room)).encode("ascii")
    if isinstance(item, Alert):
        item = shortened_to_fit(item, lambda alert: len(_text_body(alert)) <= room)
    body = _text_body(item)
    if len(body) > room:  # half a filter would select other packets, so cut between parts
        body = body[: room + 1].rsplit(b";", 1)[0][:room]
    return header.encode("ascii") + body


def _text_body(item: Alert | Notice) -> bytes:
    line = text.line(item) if isinstance(item, Alert) else f"{item.status}: {item.message}"
    return printable(line).encode("ascii", "backslashreplace")


def _level(item: Alert | Notice) -> int:
    if isinstance(item, Notice):
        return _WARNING if item.blind else _INFORMATIONAL
    level = _LEVELS[item.severity]
    return max(level, _NOTICE) if item.phase is Phase.END else level


def _rfc5424(item: Alert | Notice, destination: Destination) -> str:
    if isinstance(item, Alert):
        message_id = "alert"
        parameters = {"incident": item.incident_id, "phase": item.phase, "kind": item.kind}
    else:
        message_id = "health"
        parameters = {"status": item.status}
    data = "-"
    if destination.enterprise_number:
        pairs = (f'{k}="{v.translate(_PARAMETER_ESCAPES)}"' for k, v in parameters.items())
        data = f"[nad@{destination.enterprise_number} {' '.join(pairs)}]"
    time = f"{utc(item.time):%Y-%m-%dT%H:%M:%S.%f}Z"
    return f"1 {time} {_hostname()} {APP_NAME} {os.getpid()} {message_id} {data}"


def _rfc3164(item: Alert | Notice, destination: Destination) -> str:
    time = utc(item.time).astimezone().ctime()[4:19]  # local, and English in any locale
    if destination.url.transport is Transport.UNIX:  # the local daemon adds the host itself
        return f"{time} {APP_NAME}[{os.getpid()}]:"
    return f"{time} {_hostname().partition('.')[0]} {APP_NAME}[{os.getpid()}]:"


def _hostname() -> str:
    return re.sub(r"[^!-~]", "_", socket.gethostname()) or "-"
