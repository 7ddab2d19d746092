"""An attack in words and numbers, from the host context of its first and latest findings.

The numbers count the scope that the alert's filter selects, so an operator can check them.
"""

from typing import NamedTuple

import numpy as np

from nad_agent import SECOND, kinds
from nad_agent.incidents.alert import Traffic
from nad_agent.incidents.wording import counted, duration
from nad_agent.kinds import Kind
from nad_agent.meter.outbox import FACTS
from nad_agent.meter.records import ICMP, ICMPV6, TCP, TCP_FLAGS, UDP

MOST_EXACT_PEERS = 10_000  # a larger crowd outgrows host context, which then counts some twice

_TOTALS = ("flows", "packets_out", "packets_in", "bytes_out", "bytes_in")  # as `Traffic` has them


class Shape(NamedTuple):
    """What all of an attack's flows share. At least its source or its victim."""

    one_source: bool
    one_victim: bool
    one_port: bool

    @property
    def scope(self) -> str:
        if self.one_source and self.one_victim:
            return "channel" if self.one_port else "pair"
        if self.one_source:
            return "sweep" if self.one_port else "source"
        return "service" if self.one_port else "destination"


class Evidence:
    def __init__(self, kind: Kind, shape: Shape, first: np.void, latest: np.void) -> None:
        self._kind, self._shape, self._flow = kind, shape, latest["flow"]
        self._now = latest[shape.scope]
        self._protocol = int(self._flow["ends"]["protocol"])
        then = first[shape.scope]
        opening = then[self._window(then)]
        self._start = int(opening["since"])
        self.until = int(self._now["past"]["until"])
        # Others use a victim too, so its window may begin before the attack does.
        self.since = self._start if shape.one_source else int(first["flow"]["began"])
        self.traffic = Traffic(
            *(
                max(
                    int(opening[name]) + int(self._now["totals"][name]) - int(then["totals"][name]),
                    int(self._now["recent"][name]),  # if the scope was evicted in between
                )
                for name in _TOTALS
            )
        )
        recent = self._now["recent"]
        is_within_recent = recent["flows"] and recent["since"] <= self._start
        self._counts = self._now["recent" if is_within_recent else "past"]

    @property
    def has_fragments(self) -> bool:
        return bool(self._flow["has_fragments"])

    def title(self) -> str:
        if self._kind == kinds.SCAN:
            if self._shape.one_victim:
                return "port scan"
            return "host sweep" if self._shape.one_port else "network scan"
        if self._kind in (kinds.FLOOD, kinds.REFLECTION):
            return f"{self._packet_name()} {self._kind}"
        return self._kind.display_name

    def sentences(self) -> tuple[str, ...]:
        match self._kind:
            case kinds.SCAN:
                return (self._targets(), *self._outcomes(), self._packets())
            case kinds.BRUTE_FORCE:
                return (self._connections(), *self._sessions())
            case kinds.SLOW_DOS:
                return (self._connections(), *self._holding())
            case _:
                return (self._volume(), *self._crowd(), *self._outcomes()[:1])

    def _window(self, context: np.void) -> str:
        """The one that holds the attack, and as little as may be of what came before."""
        recent, past = context["recent"], context["past"]
        is_sudden = (
            2 * recent["packets_out"] >= past["packets_out"]
            and recent["since"] - past["since"] > 60 * SECOND
        )
        return "recent" if is_sudden or self._kind in (kinds.FLOOD, kinds.REFLECTION) else "past"

    def _packet_name(self) -> str:
        flow = self._flow
        if flow["ends"]["headless"]:
            return "fragment"
        if self._protocol != TCP:
            return {UDP: "UDP", ICMP: "ICMP", ICMPV6: "ICMP"}.get(self._protocol, "IP")
        if flow["began_backward"]:
            return "SYN/ACK"
        if flow["facts"] & FACTS["established"]:
            return "connection" if self.traffic.flows > 100 else "request"
        return "SYN" if flow["row"]["forward"]["flags"][TCP_FLAGS.index("SYN")] else "TCP"

    def _targets(self) -> str:
        counts, shape = self._counts, self._shape
        hosts = "1 host" if shape.one_victim else _distinct(counts["peers"], "host")
        ports = "1 port" if shape.one_port else _distinct(counts["ports"], "port")
        span = duration(counts["until"] - counts["since"])
        if self._protocol in (ICMP, ICMPV6) and shape.one_port:
            return f"{hosts} pinged in {span}"
        return f"{ports} on {hosts} in {span}"

    def _outcomes(self) -> tuple[str, ...]:
        flows, answered, refused = (int(self._counts[n]) for n in ("flows", "answered", "refused"))
        if flows < 10:
            packets, replies = self.traffic.packets_to_victim, self.traffic.packets_from_victim
            return (f"{counted(replies, 'packet')} in reply to {packets:,}",)
        shares = {"refused": refused, "unanswered": flows - answered - refused}
        percents = {how: 100 * min(number, flows) // flows for how, number in shares.items()}
        failed = ", ".join(f"{percent}% {how}" for how, percent in percents.items() if percent > 0)
        if not failed:
            return ("nearly all answered" if answered < flows else "all answered",)
        return (failed, f"{answered:,} answered") if answered else (failed,)

    def _packets(self) -> str:
        packets, flows = counted(self.traffic.packets_to_victim, "packet"), self.traffic.flows
        return f"{packets} in {counted(flows, 'flow')}" if flows else packets

    def _volume(self) -> str:
        traffic, span = self.traffic, self.until - self._start
        text = self._packets()
        if traffic.bytes_to_victim >= 100_000:
            text += f" with {traffic.bytes_to_victim / 1e6:,.1f} MB"
        rate = traffic.packets_to_victim * SECOND / max(span, 1000)
        return f"{text} over {duration(span)}" + (f" ({rate:,.0f}/s)" if rate >= 10 else "")

    def _crowd(self) -> tuple[str, ...]:
        if self._shape.one_source:
            return ("the source is probably forged",) if self._is_forged_request() else ()
        counts = self._counts
        sources = f"from {_distinct(counts['peers'], 'source')}"
        if self._kind == kinds.REFLECTION:
            end = "destination_port" if self._flow["began_backward"] else "source_port"
            port = int(self._flow["ends"][end])
            return (
                sources + ", probably innocent reflectors" + (f" (port {port})" if port else ""),
            )
        is_forged = (
            counts["peers"] >= 100
            and 2 * counts["peers"] >= counts["flows"]
            and 10 * counts["established"] < counts["flows"]
        )
        return (f"{sources}, probably forged" if is_forged else sources,)

    def _is_forged_request(self) -> bool:
        traffic = self.traffic
        return (
            self._kind == kinds.REFLECTION and traffic.bytes_from_victim > traffic.bytes_to_victim
        )

    def _connections(self) -> str:
        text = counted(self.traffic.flows, "connection")
        if not self._shape.one_victim:
            text += f" to {_distinct(self._counts['peers'], 'host')}"
        elif not self._shape.one_source:
            text += f" from {_distinct(self._counts['peers'], 'source')}"
        return f"{text} in {duration(self.until - self._start)}"

    def _sessions(self) -> tuple[str, ...]:
        counts = self._now["past"]
        flows, ended = max(1, int(counts["flows"])), int(counts["ended"])
        up, down = int(counts["bytes_out"]) // flows, int(counts["bytes_in"]) // flows
        sizes = f"each about {up:,} bytes up and {down:,} down"
        if not ended:
            return (sizes,)
        return (sizes, f"closed after {duration(counts['seconds'] * SECOND / ended)} on average")

    def _holding(self) -> tuple[str, ...]:
        sent = self.traffic.bytes_to_victim // max(1, self.traffic.flows)
        return (f"{int(self._now['open']):,} held open", f"each sent about {sent:,} bytes")


def _distinct(number: int, noun: str) -> str:
    if noun != "port" and number > MOST_EXACT_PEERS:
        return f"over {MOST_EXACT_PEERS:,} {noun}s"
    return counted(min(int(number), 65_536), noun)
