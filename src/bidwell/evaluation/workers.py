"""Where jobs run: in this thread, on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from functools import cache
from typing import Any, TypeAlias, TypeVar

from bidwell.problem.errors import check_count

Answer = TypeVar("Answer")
# A number of cores, None for all of them, or an executor of the caller's own.
Workers: TypeAlias = int | Executor | None


def run_jobs(
    work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]], workers: Workers, *, compiled: bool = False
) -> Generator[tuple[int, Answer]]:
    """Each job's place and `work(*job)`, as they finish. `compiled` work frees the GIL: threads will do."""
    if not isinstance(workers, Executor):
        cores = all_cores() if workers is None else check_count("workers", workers, high=1024)
        if cores == 1 or len(jobs) < 2:
            yield from enumerate(work(*job) for job in jobs)
            return
        workers = _threads(cores) if compiled else _processes(cores)
    places = {workers.submit(work, *job): place for place, job in enumerate(jobs)}
    try:
        for future in as_completed(places):
            yield places.pop(future), future.result()
    finally:
        for future in places:
            future.cancel()


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _threads(cores: int) -> Executor:
    return ThreadPoolExecutor(cores)


@cache
def _processes(cores: int) -> Executor:
    """Kept for later calls, since a process takes a second or two to load the kernels."""
    return ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"), initializer=_start_process)


def _start_process() -> None:
    sys.stdout = sys.stderr  # Whatever a strategy prints must not spoil a command's JSON.
