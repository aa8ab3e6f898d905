"""JSON Schemas as a model reads them best: inlined, and without what only a validator needs."""

from typing import Any

Schema = dict[str, Any]

_ONE = ("items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else")
_SEVERAL = ("anyOf", "oneOf", "allOf", "prefixItems")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
_UNSAID = ("title", "$defs", "definitions", "$schema", "$id", "$ref", "writeOnly", "discriminator")
_MOST_REFERENCES = 200  # a few definitions that each use the next twice would inline to millions
_NO_REAL_LIMIT = 2**31 - 1


def plain(root: Schema) -> Schema:
    """With `$ref`s inlined, and without titles and null choices. A definition inside itself shows only its type."""
    inlined = 0

    def visit(schema: Any, within: tuple[str, ...]) -> Any:
        nonlocal inlined
        if not isinstance(schema, dict):
            return schema
        result: Schema = {}
        if isinstance(reference := schema.get("$ref"), str):
            inlined += 1
            target = _resolve(root, reference)
            if reference in within or inlined > _MOST_REFERENCES:
                target = {"type": target["type"]} if "type" in target else {}
            result = visit(target, (*within, reference))
        for word, value in schema.items():
            if word in _ONE:
                result[word] = visit(value, within)
            elif word in _SEVERAL and isinstance(value, list):
                result[word] = [visit(each, within) for each in value]
            elif word in _BY_NAME and isinstance(value, dict):
                result[word] = {name: visit(each, within) for name, each in value.items()}
            elif word == "description" and isinstance(value, str):
                result[word] = " ".join(value.split())
            elif not _says_nothing(word, value):
                result[word] = value
        return _without_null(result)

    simplified: Schema = visit(root, ("#",))
    return simplified


def choices(schema: Any) -> list[Schema]:
    """What a value of a plain schema may be. Each choice has one `type`, or none if that is open."""
    if not isinstance(schema, dict):
        return [{}]
    if isinstance(types := schema.get("type"), list):
        return [schema | {"type": each} for each in types]
    if types is None and (union := schema.get("anyOf") or schema.get("oneOf")):
        return [choice for each in union for choice in choices(each)]
    return [schema]


def outline(schema: Any) -> str:
    """The shape of a plain schema's values, as in `[{id, name}]`."""
    shapes = []
    for choice in choices(schema):
        if properties := choice.get("properties"):
            inner = ((name, outline(each)) for name, each in properties.items())
            shapes.append("{" + ", ".join(f"{n}: {shape}" if shape[0] in "[{" else n for n, shape in inner) + "}")
        elif choice.get("type") == "array":
            shapes.append(f"[{outline(choice.get('items'))}]")
        else:
            shapes.append(choice.get("type", "any"))
    return " | ".join(shapes)


def _resolve(root: Schema, reference: str) -> Schema:
    start, *steps = reference.split("/")
    found: Any = root if start == "#" else None
    for step in steps:
        found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def _says_nothing(word: str, value: Any) -> bool:
    return (
        word in _UNSAID
        or (word, value) in (("default", None), ("minLength", 1))
        or (word == "maximum" and isinstance(value, int | float) and value >= _NO_REAL_LIMIT)
    )


def _without_null(schema: Schema) -> Schema:
    if isinstance(types := schema.get("type"), list) and (real := [each for each in types if each != "null"]):
        schema["type"] = real[0] if len(real) == 1 else real
    for word in ("anyOf", "oneOf", "allOf"):
        if not isinstance(schema.get(word), list):
            schema.pop(word, None)
        elif real := [each for each in schema[word] if each != {"type": "null"}]:
            schema[word] = real
            if len(real) == 1 and isinstance(real[0], dict):
                del schema[word]
                schema = real[0] | schema
    return schema
