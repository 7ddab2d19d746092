"""What a notification says, alone or in a digest."""

import re
import socket
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from nad_agent.incidents.alert import Alert, Phase, Severity
from nad_agent.incidents.wording import counted
from nad_agent.notices import Notice
from nad_agent.outputs.advice import next_step
from nad_agent.outputs.terminal import printable
from nad_agent.outputs.times import utc

MAX_IN_DIGEST = 5
MAX_TOPICS = 8
MAX_LINE = 400  # characters

# What chat services take for markup or a mention, and the dots by which they find a link.
_MARKUP = re.compile(r"[<>@*`~|\\\[\]&#]|(?<![^\W_])_|_(?![^\W_])")
_LINK = re.compile(r"(?<=\w)\.(?=[^\W\d])|:(?=//)")


class Message(NamedTuple):
    severity: Severity
    topic: str  # by which a digest counts it
    title: str
    lines: tuple[str, ...] = ()


@dataclass
class Backlog:
    """Messages that wait. However many they are, it keeps the worst few and counts the rest."""

    worst: list[Message] = field(default_factory=list)
    topics: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return self.topics.total()

    @classmethod
    def of(cls, message: Message) -> "Backlog":
        return cls([message], Counter([message.topic]))

    def extend(self, later: "Backlog") -> None:
        self.worst = sorted(self.worst + later.worst, key=lambda each: each.severity)
        del self.worst[MAX_IN_DIGEST:]
        for topic, count in later.topics.items():
            has_room = topic in self.topics or len(self.topics) < MAX_TOPICS
            self.topics[topic if has_room else "other"] += count

    def take_worst(self) -> "Backlog":
        message = self.worst.pop(0)
        self.topics -= Counter([message.topic])
        return Backlog.of(message)

    def title_and_body(self) -> tuple[str, str]:
        if len(self) == 1:
            title, lines = self.worst[0].title, self.worst[0].lines
        else:
            title = f"{counted(len(self), 'alert')}, the worst {self.worst[0].severity.name}"
            totals = (f"{topic} ({count:,})" for topic, count in self.topics.most_common())
            lines = (", ".join(totals), *(message.title for message in self.worst))
            if unlisted := len(self) - len(self.worst):
                lines += (f"and {unlisted:,} more",)
            lines += ("nad-ctl incidents lists them.",)
        host = socket.gethostname().partition(".")[0]
        return _inert(f"{host}: {title}"), "\n".join(map(_inert, lines))


def about_alert(alert: Alert) -> Message:
    change = "" if alert.phase is Phase.START else " has grown worse"
    source, target = _party(alert.src_ip, alert.src_name), _party(alert.dest_ip, alert.dest_name)
    lines = [*alert.evidence[:2]]
    if alert.blocked_until:
        lines.append(f"Blocked until {_local_time(alert.blocked_until)}")
    if alert.domains:
        lines.append(f"Domain: {alert.domains[0]}")
    lines += [
        next_step(alert).replace("`", ""),
        f"Incident {alert.incident_id}, since {_local_time(alert.first_seen)}",
    ]
    title = f"{alert.severity.name} {alert.title}{change}, {source} to {target}"
    return Message(alert.severity, alert.title, title, tuple(lines))


def about_blindness(notice: Notice) -> Message:
    lines = (notice.message.replace("`", ""), f"Since {_local_time(notice.time)}")
    title = f"the sensor may miss attacks ({notice.status.replace('_', ' ')})"
    return Message(Severity.HIGH, "sensor blind", title, lines)


def _party(address: str, name: str | None) -> str:
    return f'{address} "{name[:32]}"' if name else address


def _local_time(time: int) -> str:
    return f"{utc(time).astimezone():%Y-%m-%d %H:%M %Z}"


def _inert(line: str) -> str:
    """Devices choose their names, and a chat service would fetch a hostile domain to preview it."""
    plain = _MARKUP.sub("?", printable(line))
    return _LINK.sub(r"[\g<0>]", plain if len(plain) <= MAX_LINE else plain[:MAX_LINE] + "…")
