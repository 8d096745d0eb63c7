"""Where jobs run: in this thread, on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import Any, TypeAlias, TypeVar

from bidwell.evaluation.backtesting.threads import all_cores
from bidwell.problem.errors import InputError, check_count

Answer = TypeVar("Answer")
# A number of cores, None for all of them, or an executor of the caller's own.
Workers: TypeAlias = int | Executor | None

BATCHES = 200  # Jobs travel in batches, which share one copy of their markets.
# Even a compiled job spends about a millisecond in Python, so this many repay the start of processes.
MOST_FOR_THREADS = 3000


def run_jobs(
    work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]], workers: Workers, *, compiled: bool = False
) -> Generator[tuple[int, Answer]]:
    """Each job's place and `work(*job)`, as they finish. `compiled` work frees the GIL: threads will do."""
    size = len(jobs) // BATCHES + 1
    if not isinstance(workers, Executor):
        cores = all_cores() if workers is None else check_count("workers", workers, high=1024)
        if cores == 1 or len(jobs) < 2:
            yield from enumerate(work(*job) for job in jobs)
            return
        if compiled and len(jobs) <= MOST_FOR_THREADS:
            workers, size = _threads(cores), 1
        else:
            _check_sendable(jobs)
            workers = _processes(cores)
    firsts = {workers.submit(_run_batch, work, jobs[i : i + size]): i for i in range(0, len(jobs), size)}
    try:
        for future in as_completed(firsts):
            yield from enumerate(future.result(), firsts.pop(future))
    except BrokenProcessPool:
        _processes.cache_clear()
        raise InputError(
            "a worker process died: it ran out of memory, or could not import your strategy or market. "
            'Define those in a module, call compare under `if __name__ == "__main__":`, or use one worker'
        ) from None
    finally:
        for future in firsts:
            future.cancel()


def _check_sendable(jobs: Sequence[tuple[Any, ...]]) -> None:
    try:
        pickle.dumps(jobs, protocol=5, buffer_callback=lambda array: None)  # Arrays need not be copied.
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"a strategy or market cannot be sent to other processes ({error}): "
            "define it at the top of a module, without lambdas, or use one worker"
        ) from None


def _run_batch(work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]]) -> list[Answer]:
    return [work(*job) for job in jobs]


@cache
def _threads(cores: int) -> Executor:
    return ThreadPoolExecutor(cores)


@cache
def _processes(cores: int) -> Executor:
    """Kept for later calls, since a process takes a second or two to load the kernels."""
    return ProcessPoolExecutor(cores, multiprocessing.get_context("spawn"), initializer=_start_process)


def _start_process() -> None:
    sys.stdout = sys.stderr  # Whatever a strategy prints must not spoil a command's JSON.
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # The other cores have processes of their own.
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, and quietly.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
