"""A batch of captured frames, as every source hands it to the sensor."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FRAME = np.dtype(
    [
        ("time", "i8"),  # microseconds since the epoch
        ("offset", "u4"),  # into the batch's data
        ("captured", "u4"),
        ("wire", "u4"),
        ("link", "u2"),  # LINKTYPE_ number
        ("interface", "u2"),
    ]
)
OPAQUE_FRAME = np.dtype((np.void, FRAME.itemsize))  # NumPy copies these whole, not field by field

# Those that the meter decodes.
READABLE_LINKS = frozenset(
    {0, 1, 9, 12, 14, 50, 51, 101, 104, 105, 108, 113, 117, 127, 149, 192, 228, 229, 239, 258, 276}
    | {281, 282, 284, 285}
)


class Frames(NamedTuple):
    """Valid until the source is asked for its next batch, which reuses the memory."""

    data: bytes | bytearray | memoryview
    index: NDArray[np.void]  # type: ignore[assignment]
    interfaces: tuple[str, ...] = ()  # names by interface number; empty where unknown
    section: int = 0  # of a pcapng file; each section numbers its interfaces anew

    def owned(self) -> "Frames":
        """A copy that stays valid, with no more data than its frames."""
        index = self.index.copy()
        spans = index[["offset", "captured"]].tolist()
        index["offset"] = np.cumsum(index["captured"]) - index["captured"]
        data = b"".join(self.data[offset : offset + size] for offset, size in spans)
        return self._replace(data=data, index=index)
