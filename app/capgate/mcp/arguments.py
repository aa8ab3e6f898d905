"""What the tools take. All of it is checked before anything runs."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field, ValidationError

from capgate.content import json_schemas
from capgate.infra.errors import FieldError, InvalidInput
from capgate.infra.schema import Input, field_errors
from capgate.infra.text import shorten
from capgate.mcp import runs, selecting
from capgate.runtime.catalog import describe
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.jobs.schemas import RunRequest, Wait

USUAL_WAIT = 45

JsonParser = Callable[[bytes, int], Any]
"""Parses JSON of at most so many levels, under the rules for a request's body."""
Arguments = TypeVar("Arguments", bound=Input)


class FindArguments(Input):
    query: str | None = Field(None, max_length=1000)
    name: str | None = Field(None, max_length=200)


class View(Input):
    """How to show a job."""

    select: Annotated[str, Field(max_length=2000), AfterValidator(selecting.check)] | None = None
    preview: bool = False


class JobArguments(View):
    id: str = Field(max_length=100)
    wait: Wait = 0
    cancel: bool = False


class RunArguments(RunRequest, View):
    capability: str = Field(max_length=200)
    wait: Wait | None = USUAL_WAIT
    idempotency_key: str | None = Field(None, max_length=255)

    def request(self) -> RunRequest:
        """Just what REST would send, so that an idempotency key means the same through both."""
        return RunRequest.model_construct(**{name: getattr(self, name) for name in RunRequest.model_fields})


def validate(model: type[Arguments], given: dict[str, Any]) -> Arguments:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise InvalidInput.of(*field_errors(error.errors(), model), hint="Correct the call. Nothing ran.") from None


def for_run(
    catalog: Catalog, capability: AnyCapability | None, given: dict[str, Any], parse_json: JsonParser, max_depth: int
) -> RunArguments:
    """`capability` is the one that the arguments name, if they name any."""
    given = {"input": {}} | given
    if capability:
        schema = json_schemas.plain(describe.input_schema(capability))
        expected = {
            "type": "object",
            "properties": {"input": schema | {"type": "object"}, "metadata": {"type": "object"}},
        }
        unquoter = _Unquoter(parse_json, max_depth)
        given = unquoter.unquote(given, expected, ())
        if capability.name == runs.WORKFLOW and isinstance(given["input"], dict):
            _unquote_steps(catalog, given["input"].get("steps"), unquoter)
        _check_places(capability.name, schema, given)
    return validate(RunArguments, given)


def _unquote_steps(catalog: Catalog, steps: Any, unquoter: "_Unquoter") -> None:
    """A step's input is read as it would be in a call of its own."""
    for index, step in enumerate(steps if isinstance(steps, list) else ()):
        match step:
            case {"capability": str(name), "input": dict(given)} if name in catalog.capabilities:
                schema = json_schemas.plain(describe.input_schema(catalog.capability(name)))
                step["input"] = unquoter.unquote(given, schema, ("input", "steps", index, "input"))


def _check_places(name: str, schema: dict[str, Any], given: dict[str, Any]) -> None:
    own, ours = schema.get("properties", {}), RunArguments.model_fields
    if strays := [key for key in given if key in own and key not in ours]:
        inside = ",".join(f'"{key}":…' for key in strays)
        raise InvalidInput.of(
            *(FieldError(key, f'is a field of {name}, so it goes inside "input"') for key in strays),
            hint=f'Call run {{"capability":"{name}","input":{{{inside}}}}}.',
        )
    is_closed = schema.get("additionalProperties") is False and isinstance(given["input"], dict)
    if is_closed and (strays := [key for key in ours if key in given["input"] and key not in own]):
        raise InvalidInput.of(
            *(FieldError(f"input.{key}", 'is an argument of run: move it out of "input"') for key in strays)
        )


class _Unquoter:
    """Some models and clients write an object or an array as a JSON string.

    Such a string is parsed only where the schema takes no string, so a file's text stays text whatever it looks like.
    """

    def __init__(self, parse_json: JsonParser, max_depth: int) -> None:
        self._parse_json, self._max_depth = parse_json, max_depth

    def unquote(self, value: Any, schema: Any, place: tuple[str | int, ...]) -> Any:
        choices = json_schemas.choices(schema)
        types = {choice.get("type") for choice in choices}
        if isinstance(value, str) and not types & {"string", None} and _OPENS.get(value.lstrip()[:1], "") in types:
            value = self._parse(value, place)
        if isinstance(value, dict) and "object" in types and None not in types:
            objects = [choice for choice in choices if choice["type"] == "object"]
            return {key: self.unquote(item, _member(objects, key), (*place, key)) for key, item in value.items()}
        if isinstance(value, list) and "array" in types and None not in types:
            items = {"anyOf": [choice.get("items", {}) for choice in choices if choice["type"] == "array"]}
            return [self.unquote(item, items, (*place, index)) for index, item in enumerate(value)]
        return value

    def _parse(self, text: str, place: tuple[str | int, ...]) -> Any:
        try:
            return self._parse_json(text.encode(), self._max_depth - len(place))
        except InvalidInput as error:
            field, why = shorten(".".join(map(str, place))), error.detail.removeprefix("The body is ")
            raise InvalidInput.of(
                FieldError(field, f"came as a string, which cannot be used: {why}"),
                hint="Pass the value itself, not a string of JSON.",
            ) from None


_OPENS = {"{": "object", "[": "array"}


def _member(objects: list[dict[str, Any]], key: str) -> dict[str, Any]:
    found = (each.get("properties", {}).get(key, each.get("additionalProperties", {})) for each in objects)
    return {"anyOf": [schema for schema in found if schema is not False]}
