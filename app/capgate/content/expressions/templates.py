"""`${{ … }}` in the strings of a JSON value. What is substituted is never scanned again."""

import re
from collections.abc import Iterator
from typing import Any

from capgate.content.expressions.evaluation import BadExpression, Budget, as_text
from capgate.content.expressions.syntax import LONGEST, Expression, parse
from capgate.infra.text import shorten

ROOTS = ("steps", "inputs")
Place = tuple[str | int, ...]

_MOST_ENDS_TRIED = 8
_MEANS_ONE = re.compile(rf"(?<![\w.-])(?:{'|'.join(ROOTS)})\b")


class BadTemplate(ValueError):
    def __init__(self, place: Place, expression: str, fault: BadExpression) -> None:
        super().__init__(f"${{{{ {shorten(expression.strip(), 100)} }}}} {fault}")
        self.place, self.fault = place, fault


def parts(text: str, place: Place = ()) -> list[str | Expression]:
    """Text and expressions, in order. What names neither `steps` nor `inputs` belongs to someone else, and is text."""
    found: list[str | Expression] = []
    done = at = 0
    while (start := text.find("${{", at)) >= 0:
        at = start + 3
        if expression := _expression_at(text, at, place):
            found += [text[done:start], expression]
            done = at = at + len(expression.text) + 2
    return [part for part in (*found, text[done:]) if part]


def strings(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings(item, (*place, key))


def expressions(value: Any) -> Iterator[tuple[Place, Expression]]:
    for place, text in strings(value):
        yield from ((place, part) for part in parts(text, place) if isinstance(part, Expression))


def render(value: Any, known: Any, limit: int) -> Any:
    """A string that is one whole expression takes the value's type. In a longer one, null is a fault."""
    budget, used = Budget(limit), 0

    def evaluate(expression: Expression, place: Place, *, whole: bool) -> Any:
        nonlocal used
        try:
            result = budget.evaluate(expression.tree, known)
            budget.require_room(used := used + budget.size(result))
            if result is None and not whole:
                raise BadExpression("is null. Where it may be, give a default: ${{ … || '' }}")
        except BadExpression as fault:
            raise BadTemplate(place, expression.text, fault) from None
        return result if whole else as_text(result)

    def fill(value: Any, place: Place) -> Any:
        if isinstance(value, dict):
            return {key: fill(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [fill(item, (*place, index)) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        match parts(value, place):
            case [Expression() as only]:
                return evaluate(only, place, whole=True)
            case several:
                return "".join(
                    each if isinstance(each, str) else evaluate(each, place, whole=False) for each in several
                )

    return fill(value, ())


def _expression_at(text: str, start: int, place: Place) -> Expression | None:
    """An expression may itself hold `}}`, so it ends at the first one that completes it."""
    end = start - 1
    first: tuple[str, BadExpression] | None = None
    for _ in range(_MOST_ENDS_TRIED):
        if (end := text.find("}}", end + 1, start + LONGEST + 2)) < 0:
            break
        try:
            expression = parse(text[start:end])
        except BadExpression as fault:
            first = first or (text[start:end], fault)
        else:
            return expression if any(path[:1] and path[0] in ROOTS for path in expression.names) else None
    if first and _MEANS_ONE.search(first[0]):
        raise BadTemplate(place, *first)
    return None
