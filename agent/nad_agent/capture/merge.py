"""Puts the frames of several interfaces in time order."""

import numpy as np

from nad_agent.capture.frames import FRAME, OPAQUE_FRAME, Frames

MAX_HELD_FRAMES = 131_072
MAX_HELD_BYTES = 32 << 20


class Merger:
    """Holds batches, which must own their memory, until every interface has caught up."""

    def __init__(self) -> None:
        self._held: list[Frames] = []

    @property
    def newest(self) -> int:
        return max((int(frames.index["time"].max()) for frames in self._held), default=0)

    def add(self, frames: Frames) -> None:
        self._held.append(frames)

    def release(self, until: int) -> Frames | None:
        """The frames up to a time; and further ones, oldest first, if too many are held."""
        count = sum(len(frames.index) for frames in self._held)
        held_bytes = sum(len(frames.data) for frames in self._held)
        room = min(MAX_HELD_FRAMES, count * MAX_HELD_BYTES // max(held_bytes, 1))
        if (excess := count - room) > 0:
            times = np.concatenate([frames.index["time"] for frames in self._held])
            until = max(until, int(np.partition(times, excess - 1)[excess - 1]))
        parts, indexes, waiting, size = [], [], [], 0
        for frames in self._held:
            whole, due = frames.index.view(OPAQUE_FRAME), frames.index["time"] <= until
            if not due.all():
                waiting.append(frames._replace(index=whole[~due].view(FRAME)))
            if due.any():
                index = whole[due].view(FRAME)
                index["offset"] += size
                indexes.append(index.view(OPAQUE_FRAME))
                parts.append(frames.data)
                size += len(frames.data)
        self._held = waiting
        if not parts:
            return None
        whole = np.concatenate(indexes)
        order = np.argsort(whole.view(FRAME)["time"], kind="stable")
        return Frames(b"".join(parts), whole.take(order).view(FRAME))
