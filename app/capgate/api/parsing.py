"""The checks on a request's address and JSON body that come before any schema."""

import asyncio
import codecs
import math
import re
from collections.abc import Collection
from typing import Any
from urllib.parse import unquote_to_bytes

import pydantic_core
from fastapi import Request

from capgate.infra.errors import FieldError, InvalidInput, TooLarge
from capgate.infra.http import read_at_most
from capgate.infra.schema import MOST_FAULTS_REPORTED
from capgate.infra.settings import Settings
from capgate.infra.text import byte_size, shorten, suggest

_OFF_THE_LOOP_BYTES = 64 * 1024
# Validation builds a fault for each bad key, on the event loop. A million of them would stall every tenant.
_MOST_KEYS = 10_000
_NUL = "holds the character U+0000, which cannot be stored"
_HALF_A_PAIR = re.compile("lone leading surrogate in hex escape|unexpected end of hex escape")


def check_address(request: Request, parameters: Collection[str] | None) -> None:
    """`parameters` are the query's valid names, or None to let any pass."""
    raw = unquote_to_bytes(request.scope["raw_path"] + b"?" + request.scope["query_string"])
    try:
        if "\0" in raw.decode():
            raise InvalidInput(f"The address {_NUL}.")
    except UnicodeDecodeError:
        raise InvalidInput("The address is not UTF-8. Percent-encode its text as UTF-8.") from None
    if parameters is not None and (unknown := [name for name in request.query_params if name not in parameters]):
        named = unknown[:MOST_FAULTS_REPORTED]
        raise InvalidInput.of(*(FieldError(shorten(n), f"Unknown parameter. {suggest(n, parameters)}") for n in named))


def declared_length(request: Request) -> int | None:
    length = request.headers.get("content-length")
    return None if length is None else int(length)  # the server has refused any that is not a number


class JsonRequest(Request):
    """A request whose body has been read within the limits. It counts as JSON whatever its Content-Type says:
    keys travel in a header, so there is no cross-site form to fear, and `curl -d` works as it is."""

    @classmethod
    async def read(cls, request: Request, settings: Settings) -> "JsonRequest":
        if (declared_length(request) or 0) > settings.max_json_bytes:
            raise _too_large(settings)
        try:
            body = await read_at_most(request.stream(), settings.max_json_bytes, "The body")
        except TooLarge:
            raise _too_large(settings) from None
        others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*others, (b"content-type", b"application/json")]
        parsed = cls(request.scope, request.receive)
        parsed._body = body
        if len(body) > _OFF_THE_LOOP_BYTES:
            parsed._json = await asyncio.to_thread(parse_json, body, settings.max_json_depth)
        elif body:
            parsed._json = parse_json(body, settings.max_json_depth)
        return parsed


def parse_json(body: bytes, max_depth: int) -> Any:
    try:
        text = body.removeprefix(codecs.BOM_UTF8).decode()
    except UnicodeDecodeError as error:
        raise InvalidInput(f"The body is not UTF-8, at byte {error.start}.", hint="Encode the JSON as UTF-8.") from None
    try:
        value = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(max_depth) from None
        # The parser's words for a lone surrogate, which is what is left when a string is cut in mid-emoji.
        cause = _HALF_A_PAIR.sub("a string holds half of a surrogate pair", str(error))
        raise InvalidInput(f"The body is not valid JSON: {cause}.") from None
    _check(value, [], max_depth)
    return value


def _check(value: Any, place: list[str | int], max_depth: int) -> None:
    kind = type(value)
    if kind is dict or kind is list:
        if len(place) >= max_depth:
            raise _too_deep(max_depth)
        if kind is dict:
            _check_keys(value, place)
        for key, item in value.items() if kind is dict else enumerate(value):
            place.append(key)
            _check(item, place, max_depth)
            place.pop()
    elif kind is str and "\0" in value:
        raise InvalidInput.of(FieldError(_name(place), _NUL))
    elif kind is float and not math.isfinite(value):
        raise InvalidInput.of(FieldError(_name(place), "is too large a number"))


def _check_keys(keys: Collection[str], place: list[str | int]) -> None:
    if len(keys) > _MOST_KEYS:
        raise TooLarge(f"{_name(place)} has more than the limit of {_MOST_KEYS:,} keys in one object.")
    if "\0" in "".join(keys):
        raise InvalidInput.of(FieldError(_name(place), f"has a key that {_NUL}"))


def _name(place: list[str | int]) -> str:
    return shorten(".".join(map(str, place)), 200) or "body"


def _too_deep(max_depth: int) -> TooLarge:
    return TooLarge(f"The JSON is nested deeper than the limit of {max_depth} levels.", hint="Flatten it.")


def _too_large(settings: Settings) -> TooLarge:
    return TooLarge(
        f"The body is larger than the limit of {byte_size(settings.max_json_bytes)} for JSON.",
        hint="Send a large file to POST /v1/artifacts, and pass its id.",
    )
