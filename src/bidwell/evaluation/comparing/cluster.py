"""A Dask cluster as an executor, to which each log in memory travels once."""

import io
import pickle
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any

from bidwell.logs.log import Log
from bidwell.problem.errors import InputError
from bidwell.problem.extras import require

CONNECT_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator[Executor]:
    """The cluster whose scheduler is at `address`. Its workers need the same Bidwell, and your strategies."""
    require("cluster", "distributed")
    import distributed

    dask: Any = distributed
    try:
        dask.comm.get_address_host(address)  # A client takes 20 s to give up on a malformed one.
        client = dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # That is a log, on purpose.
        try:
            yield _Cluster(client)
        except (dask.KilledWorker, dask.client.FutureCancelledError) as error:
            raise InputError(f"the cluster failed; run the same command again to resume: {error}") from error


class _Cluster(Executor):
    """Each log is a task's result, not scattered data, so the scheduler can restore it to new workers."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._sent: dict[int, tuple[Log, Any]] = {}

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        import cloudpickle

        logs: dict[int, Any] = {}
        send = self._send

        class WithoutLogs(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, part: Any) -> int | None:
                if not isinstance(part, Log):
                    return None
                logs[id(part)] = send(part)
                return id(part)

        WithoutLogs(call := io.BytesIO()).dump((work, arguments, named))
        future: Future[Any] = self._executor.submit(_call, call.getvalue(), logs)
        return future

    def _send(self, log: Log) -> Any:
        if id(log) not in self._sent:  # Keeping the log keeps its id from being used again.
            self._sent[id(log)] = log, self._client.submit(pickle.loads, pickle.dumps(log), pure=False)
        return self._sent[id(log)][1]


def _call(call: bytes, logs: dict[int, Log]) -> Any:
    class WithLogs(pickle.Unpickler):
        def persistent_load(self, key: int) -> Log:
            return logs[key]

    work, arguments, named = WithLogs(io.BytesIO(call)).load()
    return work(*arguments, **named)
