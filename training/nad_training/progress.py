"""Runs jobs on several cores behind a progress bar."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

T = TypeVar("T")


def run_jobs(jobs: Sequence[Callable[[], T]], n_jobs: int | None, title: str | None) -> list[T]:
    """The jobs' results, in order. With a `title`, a terminal shows a bar."""
    results = Parallel(n_jobs, return_as="generator")(delayed(job)() for job in jobs)
    return list(tqdm(results, title, total=len(jobs), leave=False, disable=None if title else True))
