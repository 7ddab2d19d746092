"""A flagged snapshot, and the least that each kind of attack amounts to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent import SECOND, kinds
from nad_agent.detectors.attacks.features import looks_like_reply
from nad_agent.incidents.finding import Finding
from nad_agent.kinds import Kind
from nad_agent.meter.records import Records, from_first_sender, packed

PATIENCE = 60 * SECOND


class Verdict(NamedTuple):
    """What the models said of a snapshot. Its finding's source is whoever sent first."""

    score: float
    weight: float  # 1 for an ordinary finding, more for a sure or busy one, less for a near miss
    patience: int  # how long the attack's next finding may take, in microseconds
    is_spread: bool  # the victim is the destination's /24 or /64
    detectors: tuple[str, ...]
    protocol: int
    looks_like_reply: bool
    is_busy: bool  # its flow has many packets, and so few snapshots for its size
    is_aimed: bool  # its port is under attack, rather than one of many that are tried
    is_main_source: bool  # of the destination's recent traffic
    snapshot: Records  # of length 1


Flagged = Finding[Verdict]


def is_large_enough(snapshots: Records, kind: Kind) -> NDArray[np.bool_]:
    """Anything smaller is neither learned as that kind nor reported."""
    match kind:
        case kinds.SCAN:
            # A device with no uplink tries a few dozen hosts too, but takes minutes over it.
            is_enough = (
                (snapshots["pair"]["past"]["ports"] >= 16)
                | (_targets(snapshots, "recent") >= 16)
                | (_targets(snapshots, "past") >= 64)
            )
        case kinds.BRUTE_FORCE:
            is_enough = snapshots["channel"]["past"]["established"] >= 10
        case kinds.SLOW_DOS:
            is_enough = snapshots["service"]["open"] >= 24
        case kinds.FLOOD | kinds.REFLECTION:
            is_enough = snapshots["destination"]["recent"]["packets_out"] >= 200
        case _:
            is_enough = snapshots["source"]["past"]["packets_out"] >= 16
    return np.asarray(is_enough)


def _targets(snapshots: Records, window: str) -> NDArray[np.float64]:
    """The ports tried on this host, times the hosts tried on this port."""
    ports = snapshots["pair"][window]["ports"].astype(float)
    return np.asarray(ports * snapshots["sweep"][window]["peers"])


def parties(flows: Records) -> tuple[Records, Records]:
    """The first sender's and the receiver's addresses, as 16 bytes each."""
    source, destination = flows["ends"]["source"], flows["ends"]["destination"]
    return (
        packed(from_first_sender(flows, source, destination)),
        packed(from_first_sender(flows, destination, source)),
    )


def findings_of(
    snapshots: Records,
    named: Sequence[Kind],
    scores: Sequence[float],
    detectors: Sequence[tuple[str, ...]],
) -> list[Flagged]:
    flows, ends = snapshots["flow"], snapshots["flow"]["ends"]
    to_destination = snapshots["destination"]["recent"]["packets_out"]
    is_busy = flows["fresh_packets"] >= 64
    subjects = (
        *parties(flows),
        from_first_sender(flows, ends["destination_port"], ends["source_port"]),
        from_first_sender(flows, flows["source"]["mac"], flows["destination"]["mac"]),
    )
    sources, destinations, ports, macs = (column.tolist() for column in subjects)
    times, protocols = snapshots["time"].tolist(), ends["protocol"].tolist()
    replies, busy = looks_like_reply(flows).tolist(), is_busy.tolist()
    aimed = (is_busy | (snapshots["service"]["past"]["flows"] >= 8)).tolist()
    main = (2 * snapshots["pair"]["recent"]["packets_out"] > to_destination).tolist()
    large_enough = {kind: is_large_enough(snapshots, kind) for kind in set(named)}
    return [
        Finding(
            time=times[row],
            kind=kind,
            source=sources[row],
            destination=destinations[row],
            port=ports[row],
            source_mac=macs[row],
            details=Verdict(
                score=scores[row],
                weight=2 if busy[row] else 1,
                patience=PATIENCE,
                is_spread=False,
                detectors=detectors[row],
                protocol=protocols[row],
                looks_like_reply=replies[row],
                is_busy=busy[row],
                is_aimed=aimed[row],
                is_main_source=main[row],
                snapshot=snapshots[row : row + 1],
            ),
        )
        for row, kind in enumerate(named)
        if large_enough[kind][row]
    ]
