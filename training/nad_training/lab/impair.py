"""What an imperfect tap does to a packet table."""

import numpy as np

from nad_training.lab.packets import Packets, merge


def drop(packets: Packets, share: float, rng: np.random.Generator) -> Packets:
    return packets.compress(rng.random(len(packets)) >= share)


def one_direction(packets: Packets, replies: bool = False) -> Packets:
    """Keep what the side that began each exchange sent, or only the replies."""
    return packets.compress(packets["reply"] == replies)


def mid_stream(packets: Packets, start: int) -> Packets:
    """Begin at `start`, in microseconds."""
    return packets[np.searchsorted(packets["time"], start) :]


def duplicate(packets: Packets, share: float, rng: np.random.Generator) -> Packets:
    """See packets twice, as a mirror of both the ingress and the egress port does."""
    copies = drop(packets, 1 - share, rng)
    copies["time"] += rng.integers(0, 5, len(copies))
    return merge(packets, copies)


def coarse_time(packets: Packets, tick: int) -> Packets:
    """Round times down to a clock that ticks every `tick` microseconds."""
    packets = packets.copy()
    packets["time"] -= packets["time"] % tick
    return packets
