"""Writing a file so that a crash leaves the old one or the new one, never half of either."""

import os
import uuid
from pathlib import Path

from bidwell.problem.errors import InputError


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path)
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from error
    finally:
        if draft.exists():
            draft.unlink()
