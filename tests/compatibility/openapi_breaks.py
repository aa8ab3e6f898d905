"""What a client of one OpenAPI document would trip over in another.

An input may only come to allow more, and an output only to promise more. Schemas are compared by shape, not by name.
"""

from math import inf

METHODS = ("get", "put", "post", "delete", "patch", "head", "options")
FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def breaks(old, new):
    inputs, outputs = Inputs(old, new), Outputs(old, new)
    operations, found = _operations(new), []
    for route, was in _operations(old).items():
        faults = _operation(was, operations[route], inputs, outputs) if route in operations else [" was removed"]
        found += [route + fault for fault in faults]
    return found


def _operations(document):
    return {
        f"{method.upper()} {path}": item[method]
        for path, item in document["paths"].items()
        for method in METHODS
        if method in item
    }


def _operation(old, new, inputs, outputs):
    if old.get("operationId") != new.get("operationId"):
        yield " has another operationId, which names it in the SDKs"
    if new.get("security") and any(way not in new["security"] for way in old.get("security") or [{}]):
        yield " takes another kind of key"
    yield from _under(" parameters", inputs.compare(_parameters(old), _parameters(new)))

    old_body, new_body = old.get("requestBody", {}), new.get("requestBody", {})
    if new_body.get("required") and not old_body.get("required"):
        yield " body is newly required"
    yield from _under(" body", _content(old_body, new_body, inputs))

    for status, response in old["responses"].items():
        if status in new["responses"]:
            yield from _under(f" {status}", _content(response, new["responses"][status], outputs))
        elif status < "400":
            yield f" {status} was removed"


def _parameters(operation):
    """As the fields of one object, to which the same rules apply."""
    named = {f"{each['in']}.{each['name']}": each for each in operation.get("parameters", ())}
    return {
        "properties": {name: each["schema"] for name, each in named.items()},
        "required": [name for name, each in named.items() if each.get("required")],
    }


def _content(old, new, schemas):
    for media_type, was in old.get("content", {}).items():
        if media_type in new.get("content", {}):
            yield from schemas.compare(was.get("schema", {}), new["content"][media_type].get("schema", {}))
        else:
            yield f" as {media_type} was removed"


def _under(place, faults):
    return [place + fault for fault in faults]


def _choices(document, schema):
    """A schema as a flat list of alternatives, each with at most one type."""
    if isinstance(schema, bool):
        return [{}] if schema else []
    if "allOf" in schema:
        raise NotImplementedError("allOf cannot be compared yet, and would pass unchecked")
    rest = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf", "oneOf")}
    if "$ref" in schema:
        parts = [document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]]
    elif isinstance(schema.get("type"), list):
        parts = [{"type": kind} for kind in rest.pop("type")]
    elif not (parts := schema.get("anyOf") or schema.get("oneOf")):
        return [schema]
    return [choice | rest for part in parts for choice in _choices(document, part)]


def _holds(wide, narrow):
    return wide.get("type") in (None, narrow.get("type")) or (wide["type"], narrow.get("type")) == ("number", "integer")


def _values(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum")


def _closest(comparisons, otherwise):
    return min(map(list, comparisons), key=len, default=[otherwise])


class Schemas:
    """The rules that hold in both directions."""

    def __init__(self, old_document, new_document):
        self._documents, self._open = (old_document, new_document), []

    def compare(self, old, new):
        if (old, new) in self._open:  # a schema that contains itself
            return []
        self._open.append((old, new))
        faults = list(self._match(*map(_choices, self._documents, (old, new))))
        self._open.pop()
        return list(dict.fromkeys(faults))

    def _shape(self, old, new):
        if _values(old) and _values(new):
            yield from (f" lost the value {value!r}" for value in _values(old) if value not in _values(new))
        for name, field in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from _under(f".{name}", self.compare(field, new["properties"][name]))
            else:
                yield f".{name} was removed"
        for key in ("items", "additionalProperties"):
            # An object that was closed may open: that is how it gains fields.
            if (key in old or key in new) and old.get(key) is not False:
                yield from _under("[*]", self.compare(old.get(key, True), new.get(key, True)))


class Inputs(Schemas):
    def _match(self, olds, news):
        for old in olds:
            fitting = (self._shape(old, new) for new in news if _holds(new, old))
            yield from _closest(fitting, f" no longer takes {old.get('type', 'any type')}")

    def _shape(self, old, new):
        yield from super()._shape(old, new)
        yield from (
            f".{name} is newly required" for name in new.get("required", ()) if name not in old.get("required", ())
        )
        if _values(new) and not _values(old):
            yield " is newly limited to a list of values"
        if "default" in old and old["default"] != new.get("default"):
            yield " has another default"
        yield from (f" has a higher {key}" for key in FLOORS if new.get(key, -inf) > old.get(key, -inf))
        yield from (f" has a lower {key}" for key in CEILINGS if new.get(key, inf) < old.get(key, inf))
        yield from (f" has another {key}" for key in ("pattern", "format") if key in new and new[key] != old.get(key))
        if "propertyNames" in new:
            yield from _under(" keys", self.compare(old.get("propertyNames", True), new["propertyNames"]))


class Outputs(Schemas):
    def _match(self, olds, news):
        for new in news:
            fitting = (self._shape(old, new) for old in olds if _holds(old, new))
            yield from _closest(fitting, f" may now be {new.get('type', 'any type')}")

    def _shape(self, old, new):
        yield from super()._shape(old, new)
        for name in old.get("required", ()):
            if name in new.get("properties", {}) and name not in new.get("required", ()):
                yield f".{name} is newly optional"
        if "format" in old and old["format"] != new.get("format"):
            yield " has another format"
