"""Runs jobs on a Dask cluster in place of this machine's cores."""

import concurrent.futures
import contextlib
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, cast

from distributed import Client, KilledWorker
from threadpoolctl import threadpool_limits

from nad_agent import __version__
from nad_agent.errors import NadError

CONNECT_SECONDS = 10
WORKER_SECONDS = 60  # for the first to join

T = TypeVar("T")

_ONE_AT_A_TIME = threading.Lock()


@contextlib.contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise NadError(f"--cluster: no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
        except TimeoutError:
            raise NadError(f"--cluster: the scheduler at {address} has no workers") from None
        yield Cluster(client)


class Cluster:
    def __init__(self, client: Client) -> None:
        self._client = client

    def results(self, jobs: Sequence[Callable[[], T]]) -> Iterator[T]:
        """In order. The scheduler keeps each job, and gives a dead worker's to another."""
        warnings.filterwarnings("ignore", "Sending large graph")  # a job brings its own rows
        waiting = self._client.map(
            _run,
            [_Opaque(job) for job in jobs],
            folder=os.getcwd(),
            version=__version__,
            pure=False,
        )[::-1]
        try:
            while waiting:
                yield cast(T, waiting.pop().result())
        except KilledWorker:
            raise NadError("--cluster: one job killed several workers; is memory short?") from None
        except concurrent.futures.CancelledError:
            raise NadError("--cluster: the scheduler has gone away") from None


class _Opaque:
    """Dask would look for tasks of its own inside a job's arguments."""

    def __init__(self, job: Callable[[], object]) -> None:
        self.job = job


def _run(opaque: _Opaque, folder: str, version: str) -> object:
    """As in a local worker: alone in its process, on one thread, so that results are the same."""
    if version != __version__:
        raise NadError(f"--cluster: a worker has nad-agent {__version__}, not {version}")
    if not os.path.isdir(folder):
        raise NadError(f"--cluster: a worker lacks {folder}; all must see the same files")
    with _ONE_AT_A_TIME, contextlib.chdir(folder), threadpool_limits(1):
        return opaque.job()
