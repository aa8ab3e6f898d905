"""Passwords in a workflow. Marked as secrets, they are masked in the stored input as any job's are."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pydantic import SecretStr

from capgate.content.expressions import templates
from capgate.content.expressions.syntax import Expression


def revealed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: revealed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [revealed(item) for item in value]
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def mark(step_inputs: Iterable[dict[str, Any]], inputs: dict[str, Any]) -> None:
    """Mark each `password`, and those of `inputs` that one reads."""
    read: set[str] = set()
    for given in step_inputs:
        given.update(_marked(given, read))
    inputs.update(_marked(inputs, set()))
    inputs.update({name: _marked(inputs[name], set(), is_secret=True) for name in read & inputs.keys()})


def _marked(value: Any, read: set[str], *, is_secret: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _marked(item, read, is_secret=is_secret or _is_secret(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_marked(item, read, is_secret=is_secret) for item in value]
    if not (is_secret and isinstance(value, str)):
        return value
    with suppress(templates.BadTemplate):  # the checks report it
        paths = [path for _, expression in templates.expressions(value) for path in expression.names]
        read.update(path[1] for path in paths if path[:-1] == ("inputs",))
        match templates.parts(value):
            case [Expression(text=text)] if "'" not in text and "`" not in text:
                return value  # it only says where the password is
    return SecretStr(value)


def _is_secret(key: str) -> bool:
    return key.lower().endswith("password")
