"""The size and depth of a value as compact UTF-8 JSON, without writing it out."""

import sys
from collections.abc import Callable
from json.encoder import encode_basestring
from typing import Any, NamedTuple

from capgate.content.expressions.faults import BadExpression

_WORK_PER_CONTAINER = 300
_WORK_PER_MEMBER = 40


class Extent(NamedTuple):
    size: int
    depth: int


class Ruler:
    """A part that occurs many times is walked once. What we could not store as JSON is refused."""

    def __init__(self, spend: Callable[[int], None] = lambda work: None) -> None:
        self._spend = spend
        self._measured: dict[int, tuple[Any, Extent]] = {}  # holds the value, so that its id is not used again

    def measure(self, value: Any) -> Extent:
        if not isinstance(value, list | dict):
            self._spend(size := _text_size(value) if isinstance(value, str) else _scalar_size(value))
            return Extent(size, 0)
        if id(value) not in self._measured:
            self._spend(_WORK_PER_CONTAINER + _WORK_PER_MEMBER * len(value))
            parts = value if isinstance(value, list) else [*value, *value.values()]
            size, depth = 1 + max(len(parts), 1), 0  # the brackets, commas and colons
            for part in map(self.measure, parts):
                size, depth = size + part.size, max(depth, part.depth)
            self._measured[id(value)] = value, Extent(size, depth + 1)
        return self._measured[id(value)][1]


def _text_size(text: str) -> int:
    if "\0" in text:
        raise BadExpression("holds the character U+0000, which cannot be stored")
    try:
        return len(encode_basestring(text).encode())
    except UnicodeEncodeError:
        raise BadExpression("holds half of a surrogate pair, which cannot be stored") from None


def _scalar_size(value: Any) -> int:
    if isinstance(value, int | float) and not abs(value) <= sys.float_info.max:
        raise BadExpression("holds NaN, infinity or too large a number for JSON")
    return len(repr(value))  # None, True and False are as long as JSON's words for them
