"""The counts of a run so far."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Summary:
    """`packets` equals the packets in all flows plus all that were skipped."""

    packets: int = 0
    flows: int = 0
    open_flows: int = 0
    incidents: int = 0
    open_incidents: int = 0
    skipped: dict[str, int] = field(default_factory=dict)  # reason to frames
    evicted_flows: int = 0
    evicted_hosts: int = 0
    evicted_series: int = 0
    evicted_incidents: int = 0
    snapshots: int = 0
    unscored_snapshots: int = 0  # left out by sampling
    silenced_findings: int = 0  # by the allow-list
    clock_steps: int = 0
    kernel_drops: int = 0
