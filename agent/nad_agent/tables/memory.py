"""Memory for the tables of fixed size, which costs nothing until it is used; and the heap's."""

import ctypes
import mmap
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# Past this, a table that is not sparse gets huge pages: they save time, but each is 2 MB.
_IN_SMALL_PAGES = 1 << 20
_KEPT_HEAP = 16 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from <malloc.h>


def zeroed_table(
    count: int, dtype: DTypeLike = np.uint8, *, is_sparse: bool = False
) -> NDArray[Any]:
    """Unlike `np.zeros`, this never takes recycled memory, all of which would be resident."""
    memory = mmap.mmap(-1, max(1, count * np.dtype(dtype).itemsize), mmap.MAP_PRIVATE)
    if len(memory) > _IN_SMALL_PAGES and not is_sparse:
        with suppress(OSError):  # a kernel without huge pages
            memory.madvise(mmap.MADV_NOHUGEPAGE, 0, _IN_SMALL_PAGES)
            memory.madvise(mmap.MADV_HUGEPAGE, _IN_SMALL_PAGES)
    return np.frombuffer(memory, dtype, count)


def keep_freed_heap() -> None:
    """Else glibc returns each batch's arrays to the kernel, which clears them for the next."""
    with suppress(AttributeError):  # another C library
        for setting in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, _KEPT_HEAP)
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)  # or each thread would keep a heap of its own


def release_freed_heap() -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
