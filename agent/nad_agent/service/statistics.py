"""The service's counts at one moment."""

from typing import NamedTuple

from nad_agent.summary import Summary


class Statistics(NamedTuple):
    summary: Summary
    interface_problems: dict[str, str | None]
    spool_depths: dict[str, int]  # by collector
    collectors_failing: dict[str, bool]
    lost: dict[str, int]  # messages or flows that an output could not take

    def counts(self) -> dict[str, int]:
        return {
            "packets": self.summary.packets,
            "kernel_drops": self.summary.kernel_drops,
            "flows": self.summary.flows,
            "open_flows": self.summary.open_flows,
            "evicted_flows": self.summary.evicted_flows,
            "incidents": self.summary.incidents,
            "silenced_findings": self.summary.silenced_findings,
            "spool_depth": sum(self.spool_depths.values()),
            "output_losses": sum(self.lost.values()),
            "interfaces_lost": sum(map(bool, self.interface_problems.values())),
        }

    def line(self) -> str:
        return " ".join(f"{name}={count}" for name, count in self.counts().items())
