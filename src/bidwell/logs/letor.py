"""Learning-to-rank files (MSLR, LETOR): a line for each document, `label qid:N 1:x 2:x ... # comment`."""

import gzip
import os
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats
from bidwell.problem.errors import InputError

MOST_FEATURES = 2000
MOST_DOCUMENTS = 50_000  # A bandit samples 4,000 of them; MSLR-WEB30k has 3.8 million.


class Ranking(NamedTuple):
    """One entry for each document."""

    label: Floats
    query: NDArray[np.int64]
    features: NDArray[np.float32]


def read_ranking(path: str | os.PathLike[str], documents: int = MOST_DOCUMENTS) -> Ranking:
    """The first `documents` of a file, or of a folder's .txt and .txt.gz files. Features left out are 0."""
    path = Path(path)
    names = (".txt", ".txt.gz")
    files = sorted(f for f in path.rglob("*") if f.name.lower().endswith(names)) if path.is_dir() else [path]
    rows = list(islice((row for file in files for row in _documents(file)), documents))
    if not rows:
        raise InputError(f"{path} holds no lines such as '2 qid:13 1:0.5 2:3'")
    labels, queries, values = zip(*rows, strict=True)
    features = np.zeros((len(rows), max(map(len, values))), np.float32)
    for row, given in zip(features, values, strict=True):
        row[: len(given)] = given
    return Ranking(np.array(labels), np.unique(queries, return_inverse=True)[1], features)


def _documents(file: Path) -> Iterator[tuple[float, str, NDArray[np.float32]]]:
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, 1):
                if words := line.partition("#")[0].replace(":", " ").split():
                    yield _document(words, f"{file}, line {number}")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {file}: {getattr(error, 'strerror', None) or error}") from error


def _document(words: list[str], where: str) -> tuple[float, str, NDArray[np.float32]]:
    try:
        label, tag, query, *pairs = words
        grade, (places, values) = float(label), np.array(pairs, float).reshape(-1, 2).T
    except ValueError:
        tag = ""
    if tag.lower() != "qid" or not pairs:
        raise InputError(f"{where}: expected a label, a query and features, such as '2 qid:13 1:0.5 2:3'")
    if not (0 <= grade < np.inf and np.abs(values).max() <= np.finfo(np.float32).max):
        raise InputError(f"{where}: the label must be at least 0, and every number finite")
    if not 1 <= places.min() <= places.max() <= MOST_FEATURES or (places % 1).any():
        raise InputError(f"{where}: features must be numbered from 1 to at most {MOST_FEATURES}")
    features = np.zeros(int(places.max()), np.float32)
    features[places.astype(int) - 1] = values
    return grade, query, features
