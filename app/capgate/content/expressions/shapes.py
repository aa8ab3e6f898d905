"""Fields that an expression reads and that its value cannot have, told from the value's JSON Schema.

Wherever the schema is open, or the expression makes a value of its own, nothing more is claimed.
"""

from typing import Any

from capgate.content.expressions.syntax import Expression, Node
from capgate.content.json_schemas import Schema, choices
from capgate.infra.text import shorten, suggest

_UNKNOWN: Schema = {}


def misreadings(expression: Expression, schema: Schema) -> list[str]:
    """`schema` is a plain one. Each sentence follows the expression."""
    found: list[str] = []
    _shape(expression.tree, schema, found)
    return list(dict.fromkeys(found))


def _shape(node: Node, current: Schema, found: list[str]) -> Schema:
    children = node["children"]
    match node["type"]:
        case "field":
            return _field(node["value"], current, found)
        case "current" | "identity" | "slice":
            return current
        case "index":
            return _items(current)
        case "subexpression" | "index_expression" | "pipe":
            for child in children:
                current = _shape(child, current, found)
            return current
        case "projection" | "filter_projection":
            item = _items(_shape(children[0], current, found))
            each, *_ = (_shape(child, item, found) for child in children[1:])
            return {"type": "array", "items": each}
        case "flatten":
            item = _items(_shape(children[0], current, found))
            is_flat = all(choice.get("type") not in ("array", None) for choice in choices(item))
            return {"type": "array", "items": item if is_flat else _UNKNOWN}
        case "value_projection":
            _shape(children[0], current, found)
        case "expref":
            pass
        case _:
            for child in children:
                _shape(child, current, found)
    return _UNKNOWN


def _items(schema: Schema) -> Schema:
    lists = [choice for choice in choices(schema) if choice.get("type") in ("array", None)]
    return {"anyOf": [choice.get("items", _UNKNOWN) for choice in lists]} if lists else _UNKNOWN


def _field(name: str, schema: Schema, found: list[str]) -> Schema:
    possible: list[Any] = []
    names: list[str] = []
    for choice in choices(schema):
        known = choice.get("properties", {})
        if name in known:
            possible.append(known[name])
        elif choice.get("type") in ("object", None) and choice.get("additionalProperties", not known):
            possible.append(choice.get("additionalProperties", _UNKNOWN))
        names += known
    if possible:
        return {"anyOf": possible}
    if any(choice.get("type") == "array" for choice in choices(schema)):
        found.append(f"reads '{shorten(name)}' of a list. Put [0] or [] before it.")
    elif names:
        where = " `steps.<id>` is the output itself." if name == "output" else ""
        found.append(f"reads '{shorten(name)}', which is not there.{where} {suggest(name, names)}")
    else:
        found.append(f"reads '{shorten(name)}' of a value that has no fields.")
    return _UNKNOWN
