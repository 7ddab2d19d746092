"""Runs the detectors and the outputs beside the meter, on a second core."""

import os
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

SWITCH_SECONDS = 0.00005  # for which the thread that meters may wait for the interpreter
MAX_WAITING_BYTES = 12_000_000  # with half as much, a burst of work for one core idles the other
CALL_BYTES = 10_000  # so that empty calls cannot pile up either


class Worker:
    """Makes calls one at a time, in the order given. Without a thread, it makes each at once.

    What a call raises comes out of a later `submit` or `wait`.
    """

    def __init__(self, *, has_thread: bool) -> None:
        self._thread = ThreadPoolExecutor(1, "detectors") if has_thread else None
        self._waiting: deque[tuple[Future[None], int]] = deque()
        self._waiting_bytes = 0

    def submit(self, call: Callable[[], None], size: int) -> None:
        """`size` is the bytes that it holds. With too many waiting, this waits too."""
        if not self._thread:
            call()
            return
        self._waiting.append((self._thread.submit(call), size + CALL_BYTES))
        self._waiting_bytes += size + CALL_BYTES
        while self._waiting and (self._waiting[0][0].done() or self._is_full):
            self._reap()

    def wait(self) -> None:
        """After this, the caller may touch whatever the calls did."""
        while self._waiting:
            self._reap()

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown()

    @property
    def _is_full(self) -> bool:
        return self._waiting_bytes > MAX_WAITING_BYTES and len(self._waiting) > 1

    def _reap(self) -> None:
        future, size = self._waiting.popleft()
        self._waiting_bytes -= size
        future.result()


def worker_for_this_machine() -> Worker:
    sys.setswitchinterval(SWITCH_SECONDS)
    return Worker(has_thread=len(os.sched_getaffinity(0)) > 1)
