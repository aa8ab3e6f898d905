"""A step's input as far as it is known before any step has run."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from capgate.capabilities.workflow.passwords import revealed
from capgate.capabilities.workflow.schemas import Step
from capgate.content.expressions import templates
from capgate.content.expressions.templates import BadTemplate, Place
from capgate.content.json_schemas import Schema, choices
from capgate.runtime.artifacts.inputs import put_at


@dataclass(frozen=True)
class Foreseen:
    values: dict[str, Any]
    """With `inputs` substituted."""
    pending: frozenset[Place]
    """The strings that still hold expressions."""
    fault: BadTemplate | None = None

    def files(self, schema: Schema) -> Iterator[tuple[Place, str]]:
        """The file inputs that are known, by the capability's plain schema."""
        for place, text in templates.strings(self.values):
            if place not in self.pending and any(each.get("x-file") for each in _schemas_at(schema, place)):
                yield place, text


def foresee(step: Step, inputs: Mapping[str, Any] | None, limit: int) -> Foreseen:
    """`inputs` is None where they are not known yet."""
    values, pending = revealed(step.input), set()
    texts = dict(templates.strings(values))
    for place, read in templates.readings(values):
        if isinstance(read, BadTemplate) or inputs is None or not all(_is_among(inputs, path) for path in read.names):
            pending.add(place)
    known = copy.deepcopy(values)
    for place in pending:
        put_at(known, place, "")
    try:
        known = templates.render(known, {"inputs": inputs}, limit)
    except BadTemplate as fault:
        return Foreseen(values, frozenset(place for place, _ in templates.readings(values)), fault)
    for place in pending:
        put_at(known, place, texts[place])
    return Foreseen(known, frozenset(pending))


def _is_among(inputs: Mapping[str, Any], path: tuple[str, ...]) -> bool:
    return path[:1] == ("inputs",) and all(name in inputs for name in path[1:])


def _schemas_at(schema: Any, place: Place) -> Iterator[Schema]:
    for choice in choices(schema):
        if not place:
            yield choice
        elif inner := choice.get("items") if isinstance(place[0], int) else choice.get("properties", {}).get(place[0]):
            yield from _schemas_at(inner, place[1:])
