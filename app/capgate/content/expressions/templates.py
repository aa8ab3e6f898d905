"""`${{ … }}` in the strings of a JSON value. What is substituted is never scanned again."""

import re
from collections.abc import Iterator
from typing import Any

from capgate.content.expressions.evaluation import DEEPEST, Budget, as_text
from capgate.content.expressions.faults import BadExpression, Overgrown, storable
from capgate.content.expressions.syntax import LONGEST, Expression, parse
from capgate.infra.text import shorten

ROOTS = ("steps", "inputs")
Place = tuple[str | int, ...]

MOST_CHARACTERS = 250_000
"""Of all the `${{ … }}` in one value: parsing is far dearer than copying text."""

_QUOTED = "|".join(rf"{quote}(?>(?:[^{quote}\\]++|\\.)*){quote}" for quote in "'\"`")
_QUOTATION = re.compile(_QUOTED, re.DOTALL)
_UP_TO_A_BRACE = re.compile(rf"""(?>(?:[^{{}}$'"`]+|{_QUOTED})*)""", re.DOTALL)
_ROOT = rf"(?<![\w.-])(?:{'|'.join(ROOTS)})"
_NAMES_A_ROOT = re.compile(rf"{_ROOT}(?![\w-])")
_STARTS_A_PATH = re.compile(rf"{_ROOT}(?:\.\S|\[)")


class BadTemplate(ValueError):
    def __init__(self, place: Place, expression: str, fault: BadExpression) -> None:
        super().__init__(f"${{{{ {shorten(storable(expression.strip()), 100)} }}}} {fault}")
        self.place, self.fault = place, fault


def parts(text: str, place: Place = ()) -> list[str | Expression]:
    """Text and expressions, in order. What names neither `steps` nor `inputs` belongs to someone else, and is text."""
    return _Reader().parts(text, place)


def strings(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings(item, (*place, key))


def expressions(value: Any) -> Iterator[tuple[Place, Expression]]:
    reader = _Reader()
    for place, text in strings(value):
        yield from ((place, part) for part in reader.parts(text, place) if isinstance(part, Expression))


def readings(value: Any) -> Iterator[tuple[Place, Expression | BadTemplate]]:
    """As `expressions`, but a string that cannot be read gives its fault, and the others are still read."""
    reader = _Reader()
    for place, text in strings(value):
        try:
            yield from ((place, part) for part in reader.parts(text, place) if isinstance(part, Expression))
        except BadTemplate as fault:
            yield place, fault


def render(value: Any, known: Any, limit: int, max_depth: int = DEEPEST) -> Any:
    """A string that is one whole expression takes the value's type. In a longer one, null is a fault."""
    reader, budget, used = _Reader(), Budget(limit, max_depth), 0

    def evaluate(expression: Expression, place: Place, *, whole: bool) -> Any:
        nonlocal used
        try:
            result = budget.evaluate(expression.tree, known)
            if result is None and not whole:
                raise BadExpression("is null. Where it may be, give a default: ${{ … || '' }}")
            if not whole and not isinstance(result, str):
                budget.require_room(budget.size(result))
                result = as_text(result)
            used = used or budget.size(value)
            used += budget.size(result, below=len(place)) - budget.size("${{" + expression.text + "}}")
            budget.require_room(used)
        except BadExpression as fault:
            raise BadTemplate(place, expression.text, fault) from None
        return result

    def fill(value: Any, place: Place) -> Any:
        if isinstance(value, dict):
            return {key: fill(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [fill(item, (*place, index)) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        match reader.parts(value, place):
            case [Expression() as only]:
                return evaluate(only, place, whole=True)
            case several:
                return "".join(
                    each if isinstance(each, str) else evaluate(each, place, whole=False) for each in several
                )

    return fill(value, ())


class _Reader:
    """Reads the strings of one value, which share its allowance."""

    def __init__(self) -> None:
        self._left = MOST_CHARACTERS

    def parts(self, text: str, place: Place) -> list[str | Expression]:
        found: list[str | Expression] = []
        done = at = 0
        if "${{" in text and _mentions_a_root(text):
            while (start := text.find("${{", at)) >= 0:
                at = start + 3
                if expression := self._expression_at(text, at, place):
                    found += [text[done:start], expression]
                    done = at = at + len(expression.text) + 2
        return [part for part in (*found, text[done:]) if part]

    def _expression_at(self, text: str, start: int, place: Place) -> Expression | None:
        end = _end(text, start)
        source = text[start:end]
        self._left -= len(source) + len("${{}}")
        if self._left < 0:
            fault = Overgrown(f"takes this input past the limit of {MOST_CHARACTERS:,} characters of expressions")
            raise BadTemplate(place, source, fault)
        if not _mentions_a_root(source):
            return None
        is_closed = text.startswith("}}", end)
        try:
            if not is_closed:
                raise _unclosed(source, text[end : end + 1])
            expression = parse(source)
        except BadExpression as fault:
            if (_NAMES_A_ROOT if is_closed else _STARTS_A_PATH).search(_QUOTATION.sub("''", source)):
                raise BadTemplate(place, source, fault) from None
            return None
        return expression if any(path[:1] and path[0] in ROOTS for path in expression.names) else None


def _mentions_a_root(text: str) -> bool:
    return any(root in text for root in ROOTS)


def _end(text: str, at: int) -> int:
    """Where an expression must stop: at a `}` outside its own braces and quotes, or at what cannot be part of one."""
    last, depth = at + LONGEST, 0
    while skipped := _UP_TO_A_BRACE.match(text, at, last):
        at = skipped.end()
        depth += (step := {"{": 1, "}": -1}.get(text[at : at + 1], 0))
        if not step or depth < 0 or at == last:
            break
        at += 1
    return at


def _unclosed(source: str, stop: str) -> BadExpression:
    if len(source) >= LONGEST:
        return BadExpression(f"is longer than {LONGEST:,} characters, or is not closed with }}}}")
    if stop in ("'", '"', "`"):
        return BadExpression(f"goes on with a {stop} that is not closed within {LONGEST:,} characters")
    return BadExpression("is not closed with }}" + (" before the next $" if stop == "$" else ""))
