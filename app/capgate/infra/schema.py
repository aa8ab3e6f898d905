"""Bases for what callers send and get, and validation faults in words that say how to mend them."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Annotated, Any, ClassVar, Generic, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from capgate.infra.errors import FieldError
from capgate.infra.ids import ID_PATTERN
from capgate.infra.text import shorten, suggest


def _not_boolean(value: Any) -> Any:
    """Pydantic would read `false`, which someone means as "no limit", as a limit of 0."""
    if isinstance(value, bool):
        raise ValueError("Input should be a valid integer")
    return value


# It goes last: bounds that follow a validator do not reach the JSON Schema.
NOT_BOOLEAN = BeforeValidator(_not_boolean)
# The largest integer that every JSON parser keeps exact.
Count = Annotated[int, Field(ge=0, le=2**53 - 1), NOT_BOOLEAN]
MOST_FAULTS_REPORTED = 20

Item = TypeVar("Item")


class Input(BaseModel):
    """Something a caller or an operator wrote. An unknown field is a mistake, never ignored."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)
    clearable: ClassVar[tuple[str, ...]] = ()
    """Fields where null means 'remove it', and so is not the same as leaving the field out."""

    def cleared(self) -> list[str]:
        return [name for name in self.clearable if name in self.model_fields_set and getattr(self, name) is None]


class Output(BaseModel):
    model_config = ConfigDict(
        use_attribute_docstrings=True, from_attributes=True, json_schema_serialization_defaults_required=True
    )


def omitted_when_null() -> Any:
    return Field(default=None, exclude_if=partial(operator.is_, None))


class PageQuery(Input):
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, pattern=ID_PATTERN)
    """The `next_cursor` of the page before."""


class Page(Output, Generic[Item]):
    # For each Page[X], pydantic would search every frame and module for a source that it does not have.
    model_config = ConfigDict(use_attribute_docstrings=False)

    data: list[Item]
    next_cursor: str | None = Field(None, description="Pass it as `cursor` for the next page; null on the last.")

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        return f"{params[0].__name__}Page"


def field_errors(faults: Iterable[Mapping[str, Any]], model: Any, *, under: Sequence[str] = ()) -> list[FieldError]:
    """Pydantic's faults in `model`, without the offending values, which may be secret or huge."""
    found = []
    for fault in islice(faults, MOST_FAULTS_REPORTED):
        place = fault["loc"]
        match fault["type"]:
            case "extra_forbidden":
                message = f"Unknown field. {suggest(str(place[-1]), _fields_at(model, place[:-1]))}"
            case "model_type" | "model_attributes_type" | "dict_type":
                message = "Input should be an object"
            case _:
                message = fault["msg"].removeprefix("Value error, ")
        found.append(FieldError(".".join(shorten(str(part)) for part in (*under, *place)) or "body", message))
    return found


def _fields_at(annotation: Any, place: Sequence[str | int]) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if not place:
            return list(annotation.model_fields)
        field = annotation.model_fields.get(str(place[0]))
        return _fields_at(field.annotation, place[1:]) if field else []
    rest = place[1:] if get_origin(annotation) in (list, dict) else place
    return [name for inner in get_args(annotation) for name in _fields_at(inner, rest)]
