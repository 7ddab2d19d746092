"""Runs jobs on several cores, or on a cluster, behind a progress bar."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

if TYPE_CHECKING:
    from nad_training.cluster import Cluster

T = TypeVar("T")

_cluster: "ContextVar[Cluster | None]" = ContextVar("cluster", default=None)


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Meanwhile, jobs go to this Dask scheduler."""
    from nad_training.cluster import connected

    with connected(address) as cluster:
        token = _cluster.set(cluster)
        try:
            yield
        finally:
            _cluster.reset(token)


def run_jobs(jobs: Sequence[Callable[[], T]], n_jobs: int | None, title: str | None) -> list[T]:
    return list(each_result(jobs, n_jobs, title))


def each_result(
    jobs: Sequence[Callable[[], T]], n_jobs: int | None, title: str | None
) -> Iterator[T]:
    """The jobs' results, in order. With a `title`, a terminal shows a bar."""
    if cluster := _cluster.get():
        results = cluster.results(jobs)
    else:
        with _ctrl_c_ignored():
            parallel = Parallel(n_jobs if len(jobs) > 1 else 1, return_as="generator")
            results = parallel(delayed(job)() for job in jobs)
    yield from tqdm(results, title, total=len(jobs), leave=False, disable=None if title else True)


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
