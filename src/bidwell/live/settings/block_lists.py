"""Files of sites and apps to avoid, held as sorted hashes: 8 MB for a million."""

import hashlib
import io
import re
import unicodedata
from array import array
from bisect import bisect_left
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import charset_normalizer
import numpy as np

from bidwell.problem.errors import InputError

LARGEST_MEGABYTES = 200
# A name, without what may stand before it: "www.", a wildcard, or the "id" of Apple's store.
_NAME = re.compile(r"(?:\*?\.(?=[\w-]+\.\w))?(?:www\.|id(?=\d+(?![\w.-])))?(\.?[\w-]+(?:\.[\w-]+)*)")
_COMMENT = re.compile(r"(?:^|\s)#(?:\s|$)|^\s*#")


class BlockList:
    """Every word in its file is a name, so that addresses, hosts files and tables all work."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._hashes = array("Q")

    def read(self) -> None:
        try:
            status = self.path.stat()
            if status.st_size > LARGEST_MEGABYTES * 1e6:
                raise InputError(f"the block list {self.path} is larger than {LARGEST_MEGABYTES} MB")
            self._hashes = _hashes_in(self.path, status.st_size, status.st_mtime_ns)
        except OSError as error:
            raise InputError(f"cannot read the block list {self.path}: {error.strerror}") from error

    def blocks(self, sites: tuple[str, ...], app: str) -> bool:
        """`sites` is a host with its parents. A last label alone counts only if it was written as ".ru"."""
        names = [*sites[:-1], f".{sites[-1]}", *_NAME.findall(app.lower())[:1]]
        return any(self._has(_hash(name)) for name in names)

    def _has(self, wanted: int) -> bool:
        place = bisect_left(self._hashes, wanted)
        return place < len(self._hashes) and self._hashes[place] == wanted


@lru_cache(16)
def _hashes_in(path: Path, *_version: int) -> "array[int]":
    match = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(f"the block list {path} is not text: save it as CSV, or with one name on each line")
    hashes = array("Q")
    for line in io.StringIO(unicodedata.normalize("NFC", str(match)).lower(), newline=None):
        hashes.extend(map(_hash, _NAME.findall(_COMMENT.split(line)[0] if "#" in line else line)))
    if not hashes:
        raise InputError(f"the block list {path} names no site or app")
    return array("Q", np.sort(np.frombuffer(hashes, np.uint64)).tobytes())


def _hash(name: str) -> int:
    if not name.isascii():
        with suppress(UnicodeError):
            name = name.encode("idna").decode()
    return int.from_bytes(hashlib.blake2s(name.encode(), digest_size=8).digest())
