"""A flagged snapshot, and the least that each kind of attack amounts to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nad_agent.detect.features import looks_like_reply
from nad_agent.kinds import Detector, Kind
from nad_agent.meter.records import Records, from_first_sender, packed


class Finding(NamedTuple):
    """Its source is whoever sent first. Addresses are 16 bytes."""

    time: int
    kind: Kind
    score: float
    detectors: tuple[Detector, ...]
    source: bytes
    destination: bytes
    protocol: int
    port: int  # of the destination
    source_mac: int  # 0 if unknown
    looks_like_reply: bool
    is_busy: bool  # its flow has many packets, and so few snapshots for its size
    is_aimed: bool  # its port is under attack, rather than one of many that are tried
    is_main_source: bool  # of the destination's recent traffic
    snapshot: Records  # of length 1


def is_large_enough(snapshots: Records, kind: Kind) -> NDArray[np.bool_]:
    """Anything smaller is neither learned as that kind nor reported."""
    match kind:
        case Kind.SCAN:
            # A device with no uplink tries a few dozen hosts too, but takes minutes over it.
            is_enough = (
                (snapshots["pair"]["past"]["ports"] >= 16)
                | (_targets(snapshots, "recent") >= 16)
                | (_targets(snapshots, "past") >= 64)
            )
        case Kind.BRUTE_FORCE:
            is_enough = snapshots["channel"]["past"]["established"] >= 10
        case Kind.SLOW_DOS:
            is_enough = snapshots["service"]["open"] >= 24
        case Kind.FLOOD | Kind.REFLECTION:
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
    kinds: Sequence[Kind],
    scores: Sequence[float],
    detectors: Sequence[tuple[Detector, ...]],
) -> list[Finding]:
    flows, ends = snapshots["flow"], snapshots["flow"]["ends"]
    to_destination = snapshots["destination"]["recent"]["packets_out"]
    is_busy = flows["fresh_packets"] >= 64
    details = (
        *parties(flows),
        ends["protocol"],
        from_first_sender(flows, ends["destination_port"], ends["source_port"]),
        from_first_sender(flows, flows["source"]["mac"], flows["destination"]["mac"]),
        looks_like_reply(flows),
        is_busy,
        is_busy | (snapshots["service"]["past"]["flows"] >= 8),
        2 * snapshots["pair"]["recent"]["packets_out"] > to_destination,
    )
    large_enough = {kind: is_large_enough(snapshots, kind) for kind in set(kinds)}
    verdicts = zip(snapshots["time"].tolist(), kinds, scores, detectors, strict=True)
    rows = zip(verdicts, zip(*(column.tolist() for column in details), strict=True), strict=True)
    return [
        Finding._make((*verdict, *detail, snapshots[row : row + 1]))
        for row, (verdict, detail) in enumerate(rows)
        if large_enough[verdict[1]][row]
    ]
