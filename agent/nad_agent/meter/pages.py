"""Tables that cost memory only where they are written."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def lazy_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """`np.zeros` may clear memory that was used before, or ask for pages of 2 MB."""
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), dtype)
