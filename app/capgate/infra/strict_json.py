"""JSON from outside: only what can be validated quickly, and stored as it is."""

import codecs
import math
import re
from collections.abc import Collection
from typing import Any

import pydantic_core

from capgate.infra.errors import FieldError, InvalidInput, TooLarge
from capgate.infra.text import shorten

# Validation builds a fault for each bad key, on the event loop. A million of them would stall every tenant.
_MOST_KEYS = 10_000
HOLDS_NUL = "holds the character U+0000, which cannot be stored"
_HALF_A_PAIR = re.compile("lone leading surrogate in hex escape|unexpected end of hex escape")


def parse_json(body: bytes, max_depth: int, what: str = "body") -> Any:
    """Else `InvalidInput` or `TooLarge`, which calls the whole `what`."""
    try:
        text = body.removeprefix(codecs.BOM_UTF8).decode()
    except UnicodeDecodeError as error:
        raise InvalidInput(
            f"The {what} is not UTF-8, at byte {error.start}.", hint="Encode the JSON as UTF-8."
        ) from None
    try:
        value = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(max_depth) from None
        # The parser's words for a lone surrogate, which is what is left when a string is cut in mid-emoji.
        cause = _HALF_A_PAIR.sub("a string holds half of a surrogate pair", str(error))
        raise InvalidInput(f"The {what} is not valid JSON: {cause}.") from None
    _check(value, [], max_depth, what)
    return value


def _check(value: Any, place: list[str | int], max_depth: int, what: str) -> None:
    kind = type(value)
    if kind is dict or kind is list:
        if len(place) >= max_depth:
            raise _too_deep(max_depth)
        if kind is dict:
            _check_keys(value, place, what)
        for key, item in value.items() if kind is dict else enumerate(value):
            place.append(key)
            _check(item, place, max_depth, what)
            place.pop()
    elif kind is str and "\0" in value:
        raise InvalidInput.of(FieldError(_name(place, what), HOLDS_NUL))
    elif kind is float and not math.isfinite(value):
        raise InvalidInput.of(FieldError(_name(place, what), "is too large a number"))


def _check_keys(keys: Collection[str], place: list[str | int], what: str) -> None:
    if len(keys) > _MOST_KEYS:
        raise TooLarge(f"{_name(place, what)} has more than the limit of {_MOST_KEYS:,} keys in one object.")
    if "\0" in "".join(keys):
        raise InvalidInput.of(FieldError(_name(place, what), f"has a key that {HOLDS_NUL}"))


def _name(place: list[str | int], what: str) -> str:
    return shorten(".".join(map(str, place)), 200) or what


def _too_deep(max_depth: int) -> TooLarge:
    return TooLarge(f"The JSON is nested deeper than the limit of {max_depth} levels.", hint="Flatten it.")
