"""A JSON Schema, read as far as a command line needs. Checking an input stays the gateway's job."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from capgate.cli.client.errors import Json

Place = tuple[str | int, ...]

_KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value), "null")


class Shape:
    """A schema with its references followed and its alternatives side by side."""

    def __init__(self, schema: Any, root: Json | None = None) -> None:
        self._root = root or (schema if isinstance(schema, dict) else {})
        self._parts = list(self._flatten(schema, frozenset()))

    def get(self, keyword: str) -> Any:
        return next((part[keyword] for part in self._parts if keyword in part), None)

    @cached_property
    def _all_kinds(self) -> set[str]:
        kinds = {kind_of(choice) for choice in self.choices}
        for part in self._parts:
            named = part.get("type", "object" if "properties" in part else [])
            kinds.update([named] if isinstance(named, str) else named)
        return kinds

    @property
    def kinds(self) -> set[str]:
        """Its JSON types but null. Empty where the schema does not say."""
        return self._all_kinds - {"null"}

    @property
    def is_nullable(self) -> bool:
        return "null" in self._all_kinds

    @property
    def is_file(self) -> bool:
        return bool(self.get("x-file"))

    @property
    def choices(self) -> list[Any]:
        listed = (part.get("enum", [part["const"]] if "const" in part else []) for part in self._parts)
        return [choice for choices in listed for choice in choices]

    @cached_property
    def fields(self) -> dict[str, "Shape"]:
        declared = (field for part in self._parts for field in part.get("properties", {}).items())
        return {name: Shape(schema, self._root) for name, schema in declared}

    @property
    def required(self) -> list[str]:
        """The fields that every alternative needs."""
        lists = [part.get("required", []) for part in self._parts if "properties" in part]
        return [name for name in self.fields if all(name in required for required in lists)]

    @cached_property
    def item(self) -> "Shape":
        return Shape(self.get("items"), self._root)

    def field(self, name: str) -> "Shape":
        return self.fields.get(name) or Shape(self.get("additionalProperties"), self._root)

    def files_in(self, value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
        """Each string of `value` that stands for a file, however deep."""
        return ((found, text) for found, text, shape in self.strings_in(value, place) if shape.is_file)

    def strings_in(self, value: Any, place: Place = ()) -> Iterator[tuple[Place, str, "Shape"]]:
        """As deep as the schema goes."""
        if isinstance(value, str):
            yield place, value, self
        elif isinstance(value, list) and self._parts:
            for index, item in enumerate(value):
                yield from self.item.strings_in(item, (*place, index))
        elif isinstance(value, dict) and self._parts:
            for name, item in value.items():
                yield from self.field(name).strings_in(item, (*place, name))

    def _flatten(self, schema: Any, followed: frozenset[str]) -> Iterator[Json]:
        if not isinstance(schema, dict):
            return
        yield schema
        reference = schema.get("$ref", "")
        if reference.startswith("#") and reference not in followed:
            target: Any = self._root
            for step in reference.split("/")[1:]:
                target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
            yield from self._flatten(target, followed | {reference})
        for keyword in ("anyOf", "oneOf", "allOf"):
            for alternative in schema.get(keyword, []):
                yield from self._flatten(alternative, followed)
