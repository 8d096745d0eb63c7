"""Remembering answers about parts of requests, which come again and again."""

from collections.abc import Callable, Hashable
from typing import TypeVar

MOST_CHARACTERS = 4_000_000  # Of all its keys, written out: some 50,000 usual ones.

Key = TypeVar("Key", bound=Hashable)


class Memo(dict[Key, int]):
    """`memo[key]` is `find(key)`. Unlike `lru_cache`, it is bounded by size: a key may be a megabyte long."""

    def __init__(self, find: Callable[[Key], int]) -> None:
        self._find = find
        self._characters = 0

    def __missing__(self, key: Key) -> int:
        if self._characters > MOST_CHARACTERS:
            self.clear()
            self._characters = 0
        self._characters += len(repr(key))
        found = self[key] = self._find(key)
        return found
