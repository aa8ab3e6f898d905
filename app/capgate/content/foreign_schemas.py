"""JSON Schemas that others wrote. Their patterns and references can ask for any amount of work, so parsers run this."""

import json
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from capgate.infra.text import shorten, suggest

Place = tuple[str | int, ...]

ANY_OBJECT: dict[str, Any] = {"type": "object"}
LARGEST = 200_000
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_MOST_FAULTS = 20


def made_usable(schemas: list[Any]) -> list[tuple[dict[str, Any], str | None]]:
    """For each, a schema that can be applied without a request to anyone, and what had to be given up for that."""
    return [_usable(schema) for schema in schemas]


def is_quick(schema: dict[str, Any]) -> bool:
    """Whether applying it is linear work."""
    text = json.dumps(schema)
    return not any(f'"{word}' in text for word in ("pattern", "uniqueItems", "unevaluated", *_REFERENCES))


def faults(schema: dict[str, Any], value: Any) -> list[tuple[Place, str]]:
    """Without the offending values, which may be secret or huge."""
    found: list[tuple[Place, str]] = []
    try:
        # With an empty registry, no reference is ever fetched.
        for error in islice(_dialect(schema)(schema, registry=Registry()).iter_errors(value), _MOST_FAULTS):
            found += _in_words(error, tuple(error.absolute_path))
    except (Unresolvable, RecursionError):
        pass  # the schema is at fault, and the server will judge the rest
    return list(dict.fromkeys(found))[:_MOST_FAULTS]


def _dialect(schema: dict[str, Any]) -> Any:
    named = isinstance(schema.get("$schema"), str) and "draft-03" not in schema["$schema"]
    return validators.validator_for(schema, default=Draft202012Validator) if named else Draft202012Validator


def _usable(schema: Any) -> tuple[dict[str, Any], str | None]:
    if schema is None or schema == {}:
        return ANY_OBJECT, None
    if not isinstance(schema, dict) or len(json.dumps(schema)) > LARGEST:
        return ANY_OBJECT, f"its schema is not an object of at most {LARGEST:,} characters, so its input is not checked"
    local = _without_outside_references(schema)
    try:
        _dialect(local).check_schema(local)
    except (SchemaError, ValueError) as error:
        names = list(local["properties"]) if isinstance(local.get("properties"), dict) else []
        why = shorten(getattr(error, "message", "its $schema is no address"), 120)
        return ANY_OBJECT | {
            "properties": {name: {} for name in names}
        }, f"its schema is invalid ({why}), so its input is not checked"
    return local, None if local == schema else "its schema refers to another address, so that part is not checked"


def _without_outside_references(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_outside_references(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _without_outside_references(item)
        for key, item in value.items()
        if not (key in _REFERENCES and isinstance(item, str) and not item.startswith("#"))
    }


def _in_words(error: Any, place: Place) -> list[tuple[Place, str]]:
    known = error.schema.get("properties", {}) if isinstance(error.schema, dict) else {}
    if error.validator == "required":
        return [((*place, name), "Field required") for name in error.validator_value if name not in error.instance]
    if error.validator == "additionalProperties" and "patternProperties" not in error.schema:
        unknown = islice((name for name in error.instance if name not in known), _MOST_FAULTS)
        return [((*place, name), f"Unknown field. {suggest(name, known)}") for name in unknown]
    if error.validator is None:
        return [(place, "is not taken")]
    return [
        (place, f"must fit {error.validator}: {shorten(json.dumps(error.validator_value, ensure_ascii=False), 200)}")
    ]
