"""Data that a person wrote, with the line of each part, so that any fault in it can be pointed at."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from capgate.cli.client.errors import ClientError

DEEPEST = 200  # no gateway takes more
Trail = tuple[str, ...]

_JSON_TOKEN = re.compile(r'("[^"]*")(\s*:)?|[{}\[\]]|[^\s,:"{}\[\]]+')


@dataclass
class Document:
    source: str
    """What to call it in a message."""
    value: Any = None
    lines: dict[Trail, int] = field(default_factory=dict)

    def where(self, place: Sequence[str]) -> str:
        """A part that is missing, or came by an alias, is at the line of the nearest part around it."""
        around = (self.lines.get(tuple(place[:length])) for length in range(len(place), 0, -1))
        line = next(filter(None, around), None)
        return f"{self.source}{f', line {line}' if line else ''} ({'.'.join(place)})"

    def fault(self, line: int, detail: str, hint: str = "") -> ClientError:
        return ClientError(f"{self.source}, line {line}: {detail}.", hint=hint)

    def note(self, trail: Trail, line: int) -> None:
        if trail in self.lines:
            twice = f"'{trail[-1][:80]}' is given twice, first on line {self.lines[trail]}"
            raise self.fault(line, twice, "Keep one of them.")
        self.require_depth(len(trail), line)
        self.lines[trail] = line

    def require_depth(self, depth: int, line: int) -> None:
        if depth > DEEPEST:
            raise self.fault(line, "it is nested too deeply")

    def number(self, text: str, line: int) -> int | float:
        if not math.isfinite(value := float(text)):
            raise self.fault(line, f"{text[:80]} is not a finite number", "If it is text, put it in quotes.")
        return int(text) if text.lstrip("-").isdigit() else value


def of_json(text: str, source: str, hint: str = "") -> Document:
    document = Document(source)
    try:
        json.loads(text, parse_int=float)  # a float has no limit on its digits
    except json.JSONDecodeError as error:
        why = error.msg.removesuffix(" at").removesuffix(" starting")
        raise document.fault(error.lineno, f"it is not valid JSON at column {error.colno}: {why}", hint) from None
    except RecursionError:
        raise ClientError(f"{source} is nested too deeply.") from None
    _trace(document, text)
    document.value = json.loads(text)
    return document


def _trace(document: Document, text: str) -> None:
    """Of valid JSON. The parser tells no lines, keeps the last of two equal keys, and takes NaN."""
    within: list[str | int] = []  # for each open object its latest key, and for each open list its latest index
    line, counted = 1, 0
    masked = text.replace("\\\\", "__").replace('\\"', "__")  # so that every quote left opens or closes a string
    for token in _JSON_TOKEN.finditer(masked):
        line, counted = line + text.count("\n", counted, token.start()), token.start()
        if token[0] in ("}", "]"):
            within.pop()
            continue
        if within and (token[2] or isinstance(within[-1], int)):
            within[-1] = within[-1] + 1 if isinstance(within[-1], int) else json.loads(text[slice(*token.span(1))])
            document.note(tuple(map(str, within)), line)
        if token[0] in ("{", "["):
            within.append("" if token[0] == "{" else -1)
        elif not token[1] and token[0] not in ("true", "false", "null"):
            document.number(token[0], line)
