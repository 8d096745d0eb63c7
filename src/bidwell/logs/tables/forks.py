"""Polars's threads do not survive a fork, and a child that needs them waits for ever. It is told instead."""

import os
from contextlib import suppress
from pathlib import Path

from bidwell.problem.errors import InputError

_has_threads = False
_lost_threads = False


def use_polars() -> None:
    """Call before work that Polars hands to its threads."""
    global _has_threads
    if _lost_threads:
        raise InputError(
            "this process was forked after its parent had read a table with Polars, whose threads do not "
            'survive a fork; start workers with multiprocessing.get_context("spawn"), or use bidwell.sweep'
        )
    _has_threads = True


def _before_fork() -> None:
    """The host program may have started the threads itself. Linux shows their names."""
    global _has_threads
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            _has_threads |= name.read_bytes().startswith(b"polars-0")


def _in_child() -> None:
    global _lost_threads
    _lost_threads = _has_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
