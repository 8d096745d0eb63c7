"""Features of a request, hashed to tokens: 10 bits for the field's name, and 22 for its value."""

import math
import re
import struct
import zlib
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.records import Record
from bidwell.problem.errors import InputError

VALUE_BITS = 22
VALUE_MASK = (1 << VALUE_BITS) - 1
FIELDS = 1 << (32 - VALUE_BITS)
MOST_LISTED = 16  # The items of a list that count.
MOST_TOKENS = 64
LONGEST_TEXT = 256  # The characters that count.
BUCKETS_PER_OCTAVE = 4
_DECIMAL = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?|-?\d+e[-+]\d+")


class Features(Record):
    count: int
    tokens: Annotated[NDArray[np.uint32], MOST_TOKENS]


_PACKERS = [struct.Struct(f"=q{count}I").pack for count in range(MOST_TOKENS + 1)]
NO_FEATURES = _PACKERS[0](0)


def field_of(name: str) -> int:
    """A field's part of its tokens. The first few fields are the models' own."""
    return max(zlib.crc32(name.casefold().encode(errors="replace")) % FIELDS, 8) << VALUE_BITS


def token_of(name: str, value: Any) -> int:
    """0 for a missing value. Text and whole numbers are names; other numbers fall in buckets 19% wide."""
    if isinstance(value, str):
        text = value.strip()[:LONGEST_TEXT]
        if _DECIMAL.fullmatch(text):
            return token_of(name, float(text))
        text = text.lower() if text.lower() in ("true", "false") else text
    elif isinstance(value, bool | np.bool_):
        text = str(value).lower()
    elif isinstance(value, Real | Decimal):
        text = _number_as_text(value)
    elif value is None:
        text = ""
    else:
        raise InputError(f"feature {name!r} must be text, a number or a list of them, not {value!r:.60}")
    return field_of(name) | zlib.crc32(text.encode(errors="replace")) & VALUE_MASK if text else 0


def _number_as_text(number: Any) -> str:
    if number != number or abs(number) == math.inf:
        return ""
    if number == int(number):
        return str(int(number))
    return f"{'-' * int(number < 0)}~{math.floor(BUCKETS_PER_OCTAVE * math.log2(abs(number)))}"


_recent_token = lru_cache(maxsize=1 << 16, typed=True)(token_of)


def packed_tokens(features: Mapping[str, Any]) -> bytes:
    """The bytes of a `Features` record, as far as it is filled."""
    try:
        tokens = list(filter(None, map(_recent_token, features, features.values())))
    except (TypeError, AttributeError, InputError):  # It holds a list, or is not what it should be.
        tokens = _tokens_with_lists(features)
    if len(tokens) > MOST_TOKENS:
        raise InputError(f"a request may have {MOST_TOKENS} features and list items, not {len(tokens)}")
    return _PACKERS[len(tokens)](len(tokens), *tokens)


def _tokens_with_lists(features: Any) -> list[int]:
    if not isinstance(features, Mapping) or not all(isinstance(name, str) for name in features):
        raise InputError(f"features must map names to text, numbers or lists, not {features!r:.60}")
    tokens = []
    for name, value in features.items():
        if isinstance(value, set | frozenset):
            value = sorted(value, key=str)
        items = value[:MOST_LISTED] if isinstance(value, list | tuple | np.ndarray) else [value]
        listed = {(_recent_token if isinstance(item, str | int) else token_of)(name, item) for item in items}
        tokens += sorted(listed - {0})
    return tokens
