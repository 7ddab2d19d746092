"""Runs jobs on several cores behind a progress bar."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

T = TypeVar("T")


def run_jobs(jobs: Sequence[Callable[[], T]], n_jobs: int | None, title: str | None) -> list[T]:
    """The jobs' results, in order. With a `title`, a terminal shows a bar."""
    with _ctrl_c_ignored():
        results = Parallel(n_jobs, return_as="generator")(delayed(job)() for job in jobs)
    return list(tqdm(results, title, total=len(jobs), leave=False, disable=None if title else True))


@contextmanager
def _ctrl_c_ignored() -> Iterator[None]:
    """Workers started meanwhile inherit this, so they print no traceback. joblib ends them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
