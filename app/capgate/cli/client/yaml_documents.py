"""YAML as JSON's values. PyYAML parses it, but its loaders would make 969 of `16:9`, false of `no` and a date of
`2030-01-01`, keep the last of two equal keys, and let aliases multiply without end.
"""

import json
import re
from typing import Any, NamedTuple

import yaml

from capgate.cli.client.documents import Document, Trail
from capgate.cli.client.errors import ClientError

MOST_REPEATED = 1_000_000
"""The characters that aliases may add."""

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")  # as in JSON, so 007 and 1_000 stay text
_NO_BREAK_AFTER_MARK = re.compile(r"^ *(-|(- )?\w+:)\xa0", re.MULTILINE)
_QUOTE_IT = "Check the indentation. Put a value in quotes if it holds ': ' or starts with one of ! * & @ ` % [ {."


class _Part(NamedTuple):
    value: Any
    size: int
    height: int = 0


def of_yaml(text: str, source: str) -> Document:
    document = Document(source)
    if odd := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        raise document.fault(line, f"YAML cannot hold the character U+{ord(odd[0]):04X}", "Save it as UTF-8 text.")
    try:
        # The round trip gives each alias a copy of its own.
        document.value = json.loads(json.dumps(_Builder(text, document).whole()))
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text, document) from None
    return document


def _explained(error: yaml.MarkedYAMLError, text: str, document: Document) -> ClientError:
    line, begun = (mark.line + 1 if mark else 0 for mark in (error.problem_mark, error.context_mark))
    written = next(iter(text.split("\n")[line - 1 : line]), "")
    if re.match(r" *\t", written):
        return document.fault(line, "it is indented with a tab", "YAML is indented with spaces.")
    if spaced := _NO_BREAK_AFTER_MARK.search(text):
        return document.fault(text.count("\n", 0, spaced.end()) + 1, "it has a no-break space", "Type an ordinary one.")
    context = f", {error.context} from line {begun}" if begun not in (0, line) else ""
    before, expression, _ = written.partition("${{")
    is_in_brackets = expression and ("{" in before or "[" in before)
    hint = "Inside { } or [ ], put quotes round '${{ … }}'." if is_in_brackets else _QUOTE_IT
    return document.fault(line, f"it is not valid YAML: {error.problem}{context}", hint)


class _Builder:
    def __init__(self, text: str, document: Document) -> None:
        self._events = yaml.parse(text, _Parser)
        self._document = document
        self._anchors: dict[str, _Part] = {}
        self._repeated = 0

    def whole(self) -> Any:
        value = None
        for event in self._events:
            is_empty = isinstance(event, yaml.ScalarEvent) and not event.value  # as after a final ---
            if isinstance(event, yaml.NodeEvent) and not is_empty:
                if value is not None:
                    raise self._fault(event, "a second document starts here", "Keep one to a file.")
                value = self._part(event, ()).value
        return value

    def _part(self, event: Any, trail: Trail) -> _Part:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, trail)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._fault(event, "! starts a YAML tag, and tags are not read", "Put the value in quotes.")
        if isinstance(event, yaml.ScalarEvent):
            part = _Part(self._scalar(event), len(event.value) + 1)
        else:
            part = self._list(trail) if isinstance(event, yaml.SequenceStartEvent) else self._object(trail)
        if event.anchor:
            self._anchors[event.anchor] = part
        return part

    def _scalar(self, event: yaml.ScalarEvent) -> Any:
        text = event.value
        if event.style or event.tag:
            return text
        if _NUMBER.fullmatch(text):
            return self._document.number(text, _line(event))
        return _WORDS.get(text.lower(), text)

    def _alias(self, event: yaml.AliasEvent, trail: Trail) -> _Part:
        if (part := self._anchors.get(event.anchor or "")) is None:
            raise self._fault(event, f"no &{event.anchor} has ended before this alias", _QUOTE_IT)
        self._repeated += part.size
        if self._repeated > MOST_REPEATED:
            hint = "Put what is repeated in `inputs`, and refer to it."
            raise self._fault(event, f"aliases repeat more than {MOST_REPEATED:,} characters", hint)
        self._document.require_depth(len(trail) + part.height, _line(event))
        return part

    def _list(self, trail: Trail) -> _Part:
        items: list[_Part] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self._document.note(inner := (*trail, str(len(items))), _line(event))
            items.append(self._part(event, inner))
        return _holding([item.value for item in items], items)

    def _object(self, trail: Trail) -> _Part:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        parts = []
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._fault(key, "a key must be text", "An expression starts with $, as in ${{ inputs.name }}.")
            if key.value.startswith("\xa0"):
                raise self._fault(key, "it is indented with no-break spaces", "Type ordinary spaces in their place.")
            self._document.note(inner := (*trail, key.value), _line(key))
            part = self._part(next(self._events), inner)
            parts += [_Part(key.value, len(key.value)), part]
            if key.value != "<<" or key.style:
                own[key.value] = part.value
                continue
            for other in reversed(part.value) if isinstance(part.value, list) else [part.value]:
                if not isinstance(other, dict):
                    raise self._fault(key, "<< takes a mapping, or a list of them")
                merged |= other
        return _holding(merged | own, parts)

    def _fault(self, event: yaml.Event, detail: str, hint: str = "") -> ClientError:
        return self._document.fault(_line(event), detail, hint)


def _holding(value: Any, parts: list[_Part]) -> _Part:
    return _Part(value, 1 + sum(part.size for part in parts), 1 + max((part.height for part in parts), default=0))


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 0
