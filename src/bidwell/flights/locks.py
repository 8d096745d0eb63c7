"""A lock that threads share, but a forked process cannot take, since it has only a copy of the books."""

import os
import threading
import weakref
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from bidwell.problem.errors import InputError

ONE_OWNER = (
    "would spend the whole budget again. Share one between threads, or make one in each process with "
    "its part of the budget; to share a budget between processes, use bidwell serve or its HTTP pacer"
)


class SingleOwner:
    """An object with a `_lock`, that refuses to be copied, or used after a fork."""

    def __init__(self) -> None:
        self._lock: AbstractContextManager[Any] = threading.Lock()
        _OWNERS.add(self)

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise InputError(f"a copy of a {type(self).__name__} {ONE_OWNER}. To move one, use to_bytes()")


class _ForkedLock(AbstractContextManager[None]):
    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __enter__(self) -> NoReturn:
        raise InputError(f"this {self._kind} was made before a fork, and each process {ONE_OWNER}")

    def __exit__(self, *_: object) -> None:
        pass


_OWNERS: weakref.WeakSet[SingleOwner] = weakref.WeakSet()


def _disown() -> None:
    for owner in _OWNERS:
        owner._lock = _ForkedLock(type(owner).__name__)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
