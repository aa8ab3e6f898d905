"""JSON Schemas that others wrote. Their patterns and references can ask for any amount of work, so parsers run this."""

import json
import re
from fractions import Fraction
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, validators
from referencing import Registry

from capgate.infra.text import shorten, suggest

Place = tuple[str | int, ...]

ANY_OBJECT: dict[str, Any] = {"type": "object"}
LARGEST = 200_000
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_MOST_FAULTS = 20
_LITTLE_WORK = 2_000_000


def made_usable(schemas: list[Any]) -> list[tuple[dict[str, Any], str | None]]:
    """For each, a schema that can be applied without a request to anyone, and what had to be given up for that."""
    return [_usable(schema) for schema in schemas]


def is_quick(schema: dict[str, Any], value: Any) -> bool:
    """Whether applying it is sure to be little work."""
    text = json.dumps(schema)
    is_plain = not any(f'"{word}' in text for word in ("pattern", "uniqueItems", "unevaluated", *_REFERENCES))
    return is_plain and len(text) * len(json.dumps(value)) <= _LITTLE_WORK


def faults(schema: dict[str, Any], value: Any) -> list[tuple[Place, str]]:
    """Without the offending values, which may be secret or huge."""
    found: list[tuple[Place, str]] = []
    try:
        # With an empty registry, no reference is ever fetched.
        for error in islice(_dialect(schema)(schema, registry=Registry()).iter_errors(value), _MOST_FAULTS):
            found += _in_words(error, tuple(error.absolute_path))
    except MemoryError:
        raise
    except Exception:  # a schema can pass its check and still fail in any way; the server will judge the rest
        pass
    return list(dict.fromkeys(found))[:_MOST_FAULTS]


def _dialect(schema: dict[str, Any]) -> Any:
    named = isinstance(schema.get("$schema"), str) and "draft-03" not in schema["$schema"]
    return validators.validator_for(schema, default=Draft202012Validator) if named else Draft202012Validator


def _usable(schema: Any) -> tuple[dict[str, Any], str | None]:
    if schema is None or schema == {}:
        return ANY_OBJECT, None
    if not isinstance(schema, dict) or len(json.dumps(schema)) > LARGEST:
        return ANY_OBJECT, f"its schema is not an object of at most {LARGEST:,} characters, so its input is not checked"
    mended, why = _applicable(schema), ""
    # Many servers write draft 7, and do not say so.
    for candidate in (mended, mended | {"$schema": _DRAFT_7}):
        try:
            _dialect(candidate).check_schema(candidate)
        except MemoryError:
            raise
        except Exception as error:  # its own error, or any from a pattern or an address in it
            why = why or shorten(getattr(error, "message", str(error)), 120)
        else:
            left_out = (
                "its schema has a reference to another address or a pattern that cannot be used; those are not checked"
            )
            return candidate, None if mended == schema else left_out
    names = list(mended["properties"]) if isinstance(mended.get("properties"), dict) else []
    open_schema: dict[str, Any] = ANY_OBJECT | {"properties": {name: {} for name in names}}
    return open_schema, f"its schema is invalid ({why}), so its input is not checked"


def _applicable(value: Any) -> Any:
    if isinstance(value, list):
        return [_applicable(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: _applicable(item) for key, item in value.items() if not isinstance(item, str) or _applies(key, item)}


def _applies(word: str, text: str) -> bool:
    if word == "pattern":
        try:
            re.compile(text)
        except (re.error, OverflowError, RecursionError):  # JavaScript's have more than Python's
            return False
    return word not in _REFERENCES or text.startswith("#")


def _in_words(error: Any, place: Place) -> list[tuple[Place, str]]:
    known = error.schema.get("properties", {}) if isinstance(error.schema, dict) else {}
    if error.validator == "required":
        return [((*place, name), "Field required") for name in error.validator_value if name not in error.instance]
    if error.validator == "additionalProperties" and "patternProperties" not in error.schema:
        unknown = islice((name for name in error.instance if name not in known), _MOST_FAULTS)
        return [((*place, name), f"Unknown field. {suggest(name, known)}") for name in unknown]
    if error.validator == "multipleOf" and not Fraction(str(error.instance)) % Fraction(str(error.validator_value)):
        return []  # 19.99 is a multiple of 0.01, though not in floating point
    if error.validator is None:
        return [(place, "is not taken")]
    return [
        (place, f"must fit {error.validator}: {shorten(json.dumps(error.validator_value, ensure_ascii=False), 200)}")
    ]
