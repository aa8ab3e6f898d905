"""A form for any capability, made from its input's JSON Schema: the fields, and the way from text to input and back."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from capgate.infra.errors import FieldError, GatewayError, InvalidInput
from capgate.infra.strict_json import parse_json

Schema = Mapping[str, Any]
Kind = Literal["text", "prose", "password", "number", "choice", "lines", "json"]

_LONGEST_LINE = 1000
_PROSE = ("text", "markdown")
_YES_OR_NO = {"yes": True, "no": False}


@dataclass(frozen=True)
class FormField:
    name: str
    kind: Kind
    required: bool
    help: str
    default: Any
    choices: Mapping[str, Any]
    """By their words."""
    secret: bool
    """It may hold a password, at any depth, so what was typed is never sent back."""
    clearable: bool

    @property
    def key(self) -> str:
        """Its name in the form, which has fields of its own too."""
        return f"input.{self.name}"

    @property
    def clear_key(self) -> str:
        return f"clear.{self.name}"

    def text_of(self, value: Any) -> str:
        if value is None:
            return ""
        match self.kind:
            case "choice":
                return next((words for words, choice in self.choices.items() if choice == value), "")
            case "lines":
                return "\n".join(map(str, value))
            case "json":
                return json.dumps(value, indent=2, ensure_ascii=False)
        return str(value)

    def value_of(self, text: str, max_depth: int) -> Any:
        """Only as far as text must be turned into JSON. The capability validates it, as it does any input."""
        match self.kind:
            case "text":
                return text.strip()
            case "choice":
                return self.choices.get(text, text)
            case "lines":
                return [line.strip() for line in text.split("\n") if line.strip()]
            case "number":
                return _number(text)
            case "json":
                return parse_json(text.encode(), max_depth, "value")
        return text


def fields_of(schema: Schema, clearable: Collection[str] = ()) -> list[FormField]:
    whole = _plain(schema, schema)
    fields = []
    for name, given in whole.get("properties", {}).items():
        own = _plain(given, schema)
        choices = _choices(own)
        fields.append(
            FormField(
                name=name,
                kind="choice" if choices else _kind(name, own, schema),
                required=name in whole.get("required", ()),
                help=own.get("description", ""),
                default=own.get("default"),
                choices=choices,
                secret=_holds_a_password(given, schema, set()),
                clearable=name in clearable,
            )
        )
    return fields


def filled_with(fields: Sequence[FormField], values: Mapping[str, Any]) -> dict[str, str]:
    return {field.key: field.text_of(values.get(field.name)) for field in fields}


def read(fields: Sequence[FormField], form: Mapping[str, str], max_depth: int) -> dict[str, Any]:
    """A blank field is left out."""
    values: dict[str, Any] = {}
    faults = []
    for field in fields:
        text = form.get(field.key, "")
        try:
            if field.clearable and form.get(field.clear_key):
                if text:
                    raise InvalidInput("Give a value or remove it, not both")
                values[field.name] = None
            elif text.strip() or (text and field.kind == "password"):
                values[field.name] = field.value_of(text, max_depth)
        except GatewayError as error:
            faults.append(FieldError(field.key, error.detail))
    if faults:
        raise InvalidInput.of(*faults)
    return values


def _plain(schema: Any, root: Schema) -> Schema:
    """With its reference followed, and without the null that only says that it is optional."""
    if not isinstance(schema, Mapping):
        return {}
    options = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    if len(options) == 1:
        return {**_plain(options[0], root), **{name: value for name, value in schema.items() if name != "anyOf"}}
    return {**_referred(schema, root), **schema}


def _referred(schema: Schema, root: Schema) -> Schema:
    found: Schema = root.get("$defs", {}).get(str(schema.get("$ref")).removeprefix("#/$defs/"), {})
    return found


def _choices(schema: Schema) -> Mapping[str, Any]:
    if schema.get("type") == "boolean":
        return _YES_OR_NO
    values = schema.get("enum") or ([schema["const"]] if "const" in schema else [])
    return {value if isinstance(value, str) and value.strip() else json.dumps(value): value for value in values}


def _kind(name: str, schema: Schema, root: Schema) -> Kind:
    match schema.get("type"):
        case "string" if schema.get("format") == "password":
            return "password"
        case "string":
            is_long = schema.get("maxLength", 0) > _LONGEST_LINE and not name.endswith("url")
            return "prose" if is_long or name in _PROSE else "text"
        case "integer" | "number":
            return "number"
        case "array" if _plain(schema.get("items"), root).get("type") == "string":
            return "lines"
    return "json"


def _holds_a_password(schema: Any, root: Schema, followed: set[str]) -> bool:
    if isinstance(schema, list):
        return any(_holds_a_password(each, root, followed) for each in schema)
    if not isinstance(schema, Mapping):
        return False
    inner = list(schema.values())
    if isinstance(reference := schema.get("$ref"), str) and reference not in followed:
        followed.add(reference)
        inner.append(_referred(schema, root))
    return schema.get("format") == "password" or _holds_a_password(inner, root, followed)


def _number(text: str) -> int | float:
    with suppress(GatewayError):
        value = parse_json(text.encode(), max_depth=0)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value
    raise InvalidInput("Input should be a number, such as 1200 or 0.5")
