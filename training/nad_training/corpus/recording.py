"""A capture in memory, and the ways in which training varies one."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nad_agent import SECOND
from nad_agent.capture.files import CaptureFile
from nad_agent.capture.frames import FRAME, Frames
from nad_agent.capture.records import PcapWalker
from nad_agent.detectors.attacks.context.sampler import SNAPSHOT, SNAPSHOTS
from nad_agent.flows import MAX_FLOWS
from nad_agent.flows.meter import Meter
from nad_agent.flows.records import Records
from nad_agent.flows.streams import Stream
from nad_training.lab import Packets, to_pcap

UNDERNEATH = 0xFFFF

_SOURCE_AT, _DESTINATION_AT = 26, 30  # in IPv4 over untagged Ethernet
_ETHERNET = 1


class Recording:
    def __init__(self, data: NDArray[np.uint8], index: Records) -> None:
        self.data, self.index = data, index

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.joined(
            cls(np.array(batch.data), batch.index.copy())
            for batch in CaptureFile(str(path)).batches()
        )

    @classmethod
    def of(cls, packets: Packets) -> Self:
        data, index = to_pcap(packets), np.zeros(len(packets), FRAME)
        PcapWalker(False, 1, 16).walk(data, index)
        return cls(np.frombuffer(data, np.uint8), index)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        data, indexes, offset = [np.zeros(0, np.uint8)], [np.zeros(0, FRAME)], 0
        for part in parts:
            data.append(part.data)
            indexes.append(part.index.copy())
            indexes[-1]["offset"] += offset
            offset += len(part.data)
        return cls(np.concatenate(data), np.concatenate(indexes))

    @property
    def frames(self) -> Frames:
        return Frames(self.data.data, self.index)

    def where(self, kept: NDArray[np.bool_] | slice) -> Self:
        return type(self)(self.data, np.ascontiguousarray(self.index[kept]))

    def stretched(self, factor: float) -> Self:
        index = self.index.copy()
        index["time"] = index["time"][0] + factor * (index["time"] - index["time"][0])
        return type(self)(self.data, index)

    def one_direction(self, *, inward: bool) -> Self:
        """What the busiest host sends or receives. Between others, what the lower address does."""
        source, destination = self._addresses()
        host = self.busiest_host()
        outward = (source == host) | ((destination != host) & (source < destination))
        return self.where(outward != inward)

    def busiest_host(self) -> int:
        addresses, counts = np.unique(np.concatenate(self._addresses()), return_counts=True)
        return int(addresses[np.argmax(counts * (addresses > 0))])

    def readdressed(self, old: int, new: int) -> Self:
        data = self.data.copy()
        for at, addresses in zip((_SOURCE_AT, _DESTINATION_AT), self._addresses(), strict=True):
            places = self.index["offset"][(addresses == old) & (addresses > 0), None] + at
            data[places + np.arange(4)] = list(new.to_bytes(4))
        return type(self)(data, self.index)

    def over(self, other: Self, position: float, delay: float = 0) -> Self:
        """Begins `delay` seconds after the packet at that share of the other recording.

        The other's frames, and so its flows, get the interface number `UNDERNEATH`.
        """
        start, end = self.index["time"][[0, -1]]
        under = other.index.copy()
        under["interface"] = UNDERNEATH
        under["time"] += start - round(delay * SECOND) - under["time"][int(position * len(under))]
        is_near = (start - 600 * SECOND < under["time"]) & (under["time"] < end + 30 * SECOND)
        both = self.joined([type(self)(other.data, under[is_near]), self])
        both.index = both.index[np.argsort(both.index["time"], kind="stable")]
        return both

    def _addresses(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Each frame's IPv4 source and destination; 0 unless it is plain IPv4 over Ethernet."""
        at = self.index["offset"][:, None].astype(np.int64)
        head = self.data.take(at + np.arange(_DESTINATION_AT + 4), mode="clip")
        is_plain = (self.index["link"] == _ETHERNET) & (head[:, 12] == 8) & (head[:, 13] == 0)
        pairs = np.ascontiguousarray(head[:, _SOURCE_AT:]).view(">u4") * is_plain[:, None]
        return pairs[:, 0], pairs[:, 1]


def take_snapshots(
    batches: Iterable[Frames],
    on_snapshots: Callable[[Records], None],
    streams: Collection[Stream],
) -> int:
    """Hands on all that the agent would score. Returns the number of flows."""
    meter = Meter(MAX_FLOWS, None, lambda batch: on_snapshots(batch.of(SNAPSHOTS)))
    meter.watch(streams)
    for frames in batches:
        meter.feed(frames)
    meter.finish()
    return meter.dispatch.written


def snapshots_of(recording: Recording, streams: Collection[Stream] = (SNAPSHOTS,)) -> Records:
    taken = bytearray()
    take_snapshots([recording.frames], lambda part: taken.extend(part.view(np.uint8).data), streams)
    return np.frombuffer(taken, SNAPSHOT)
