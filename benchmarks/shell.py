"""Timing the command as a user runs it."""

import subprocess
import sys
import time


def timed_command(*arguments):
    """The seconds that `bidwell` took, and what it printed."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "bidwell", *map(str, arguments)]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return time.perf_counter() - start, done.stdout
