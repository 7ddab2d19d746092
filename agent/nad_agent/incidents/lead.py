"""What is odd, but too common to alert on."""

from dataclasses import dataclass

from nad_agent.incidents.pictures import Rhythm


@dataclass(frozen=True, slots=True, kw_only=True)
class Lead:
    """Times are microseconds since the epoch."""

    kind: str
    src_ip: str
    dest_ip: str
    score: float  # from 0 to 1
    evidence: tuple[str, ...]
    title: str
    first_seen: int
    last_seen: int
    filter: str
    dest_port: int | None = None
    domains: tuple[str, ...] = ()
    src_mac: str | None = None
    src_name: str | None = None
    picture: Rhythm | None = None
