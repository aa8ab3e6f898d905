"""Passwords in a workflow. Marked as secrets, they are masked in the stored input as any job's are."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic import SecretStr

from capgate.content.expressions import templates
from capgate.content.expressions.syntax import Expression, Path
from capgate.runtime.artifacts.inputs import put_at


def revealed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: revealed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [revealed(item) for item in value]
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def is_secret(key: str) -> bool:
    return key.lower().endswith("password")


def mark(step_inputs: Iterable[dict[str, Any]], inputs: dict[str, Any]) -> None:
    """Mark each `password`, and whatever one reads of `inputs`."""
    read: set[Path] = set()
    for given in step_inputs:
        for place, text in list(templates.strings(given)):
            if any(is_secret(str(key)) for key in place):
                read.update(_read_by(text))
                if not _only_points(text):
                    put_at(given, place, SecretStr(text))
    for place, text in list(templates.strings(inputs)):
        if any(is_secret(str(key)) for key in place) or any(("inputs", *place)[: len(path)] == path for path in read):
            put_at(inputs, place, SecretStr(text))


def _read_by(text: str) -> Iterator[Path]:
    with suppress(templates.BadTemplate):  # the checks report it
        for _, expression in templates.expressions(text):
            is_plain = re.fullmatch(r"\w+(\.\w+)*", expression.text.strip())
            yield from [tuple(expression.text.strip().split("."))] if is_plain else expression.names


def _only_points(text: str) -> bool:
    """Whether it says where a password is, and holds none."""
    with suppress(templates.BadTemplate):
        match templates.parts(text):
            case [Expression()]:
                return "'" not in text and "`" not in text
    return False
