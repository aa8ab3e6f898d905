"""The flags of `capgate run`: its own, and one for each field of the capability's input.

Where a field has the name of one of ours, ours wins and the field is `--input.NAME`, a form that every field has.
"""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from capgate.cli.client.documents import Document
from capgate.cli.client.errors import ClientError, Json, did_you_mean, for_a_shell
from capgate.cli.client.shapes import Shape
from capgate.cli.client.values import TRUTHS, read_object, read_value


@dataclass(frozen=True)
class Flag:
    name: str
    """What it sets: a field of the input, or else of the request or of the command."""
    spellings: tuple[str, ...]
    """Help shows the first."""
    shape: Shape
    is_field: bool = False

    @property
    def is_switch(self) -> bool:
        return self.shape.kinds == {"boolean"}

    def __str__(self) -> str:
        return self.spellings[0]


def _ours(name: str, spellings: str, kind: str, metavar: str, description: str, **more: Any) -> Flag:
    return Flag(
        name, tuple(spellings.split()), Shape({"type": kind, "title": metavar, "description": description, **more})
    )


OF_THE_REQUEST = (
    _ours("model", "--model", "string", "NAME", "Use this model and no other."),
    _ours("max_credits", "--max-credits", "integer", "N", "The most that it may cost."),
    _ours("timeout_seconds", "--timeout --timeout-seconds", "number", "SECONDS", "Fail the job after this long."),
    _ours("goal", "--goal", "string", "TEXT", "Why you do this, for the people who read the record."),
    _ours(
        "metadata", "--metadata", "object", "NAME=VALUE", "Your own strings.", additionalProperties={"type": "string"}
    ),
    _ours("webhook_url", "--webhook-url", "string", "URL", "Gets this job's events."),
)
OURS = (
    _ours("input", "--input", "object", "JSON|@FILE|-", "The whole input; a file may be YAML. Flags are laid over it."),
    _ours("output", "-o --output", "string", "FILE|DIR/|-", "Save the output's files, or its text."),
    _ours("select", "--select", "string", "JMESPATH", "Print only this part of the output."),
    _ours("raw", "--raw", "boolean", "", "Print selected text without JSON's quotes."),
    _ours("wait", "--no-wait --wait", "boolean", "", "Print the job at once. `capgate job ID --wait` follows it."),
    _ours("quote", "--quote", "boolean", "", "Print the price, and run nothing."),
    *OF_THE_REQUEST,
    _ours("idempotency_key", "--idempotency-key", "string", "KEY", "A repeat with this key gives the same job."),
    _ours("json", "--json", "boolean", "", "Print JSON, as in a pipe."),
    _ours("help", "--help -h", "boolean", "", "Show the flags."),
)


class Written(NamedTuple):
    """One flag of a command line."""

    flag: Flag
    spelling: str
    value: list[str] | bool | None
    """Its words, unless it needs none."""


@dataclass
class Call:
    input: Json
    options: Json
    """Our own flags, by name."""
    written: list[Written] = field(default_factory=list)
    document: Document | None = None
    """The file that the input came from."""
    flagged: set[tuple[str, ...]] = field(default_factory=set)
    """The fields, and members of fields, that flags set."""

    def in_document(self, place: list[str]) -> str | None:
        is_flagged = tuple(place[1:2]) in self.flagged or tuple(place[1:3]) in self.flagged
        if self.document and place[0] == "input" and place[1:] and not is_flagged:
            return self.document.where(place[1:])
        return None

    def words_without(self, *names: str) -> list[str]:
        words = []
        for flag, spelling, value in self.written:
            if flag.name in names:
                continue
            if isinstance(value, list):
                words += [f"{spelling}={value[0]}", *value[1:]] if _is_flag(value[0]) else [spelling, *value]
            else:
                words.append(spelling)
        return words

    @property
    def request(self) -> Json:
        asked = {flag.name: self.options[flag.name] for flag in OF_THE_REQUEST if flag.name in self.options}
        return {"input": self.input, **asked}


class Flags:
    def __init__(self, capability: str, shape: Shape) -> None:
        self._capability = capability
        self._shape = shape
        self._by_spelling = {spelling: flag for flag in OURS for spelling in flag.spellings}
        self.of_field: dict[str, Flag] = {}
        for name, inner in shape.fields.items():
            usual = f"--{_kebab(name)}"
            is_free = usual not in self._by_spelling and re.fullmatch(r"--\w[\w-]*", usual)
            flag = Flag(name, (*([usual] if is_free else []), f"--input.{name}"), inner, is_field=True)
            self.of_field[name] = flag
            self._by_spelling |= dict.fromkeys(flag.spellings, flag)

    def offered(self) -> list[str]:
        """The spellings to suggest."""
        switches = (flag for flag in self.of_field.values() if flag.is_switch)
        return [*map(str, (*self.of_field.values(), *OURS)), *(f"--no-{str(flag)[2:]}" for flag in switches)]

    def find(self, spelling: str) -> Flag | None:
        if spelling in self._by_spelling or not spelling.startswith("--"):
            return self._by_spelling.get(spelling)
        return self._by_spelling.get(f"--{_kebab(spelling[2:])}")

    def parse(self, words: Iterable[str], file: str | None = None) -> Call:
        """`file` holds the input, as if --input had named it first."""
        call, left, whole = Call({}, {}), deque(words), self.find("--input")
        while left:
            call.written.append(self._take(left))
        bases = [each.value[0] for each in call.written if each.flag is whole and isinstance(each.value, list)]
        under: Json = {}
        for base in [f"@{file}", *bases] if file else bases:
            document = read_object(base, "--input")
            under |= document.value
            call.document = document if base.startswith(("@", "-")) else None
        for flag, spelling, given in call.written:
            if flag is not whole:
                self._set(call, flag, self._read(flag, spelling, given, under))
        for name, value in call.input.items():
            if isinstance(value, dict) and isinstance(under.get(name), dict):
                call.flagged |= {(name, member) for member in value}
                value = under[name] | value
            else:
                call.flagged.add((name,))
            under[name] = value
        call.input = under
        self._require_fields(call.input)
        return call

    def reword(self, refusal: ClientError, call: Call) -> ClientError:
        """The gateway's complaints about fields, as complaints about flags and lines."""
        if errors := refusal.problem.get("errors"):
            refusal.detail = ("\n" if call.document else "; ").join(
                f"{self.name_of(each['field'].split('.'), call)}: {for_a_shell(each['message'])}" for each in errors
            )
        return refusal

    def name_of(self, place: list[str], call: Call) -> str:
        """A place in the request, such as input.files.0.path, by the line or the flag that sets it."""
        if line := call.in_document(place):
            return line
        if place[0] == "input" and place[1:]:
            flag, inside = self.of_field.get(place[1]), place[2:]
        else:
            flag, inside = next((each for each in OURS if each.name == place[0]), None), place[1:]
        if flag is None:
            return ".".join(place)
        return f"{flag} ({'.'.join(inside)})" if inside else str(flag)

    def _take(self, left: deque[str]) -> Written:
        word = left.popleft()
        if not _is_flag(word):
            hint = f"Each value follows its flag, in quotes if it has spaces. {self._see_help}"
            raise ClientError(f"'{word[:80]}' follows no flag.", hint=hint)
        spelling, equals, attached = word.partition("=")
        flag, is_negated = self._named(spelling)
        if is_negated:
            if equals:
                raise ClientError(f"{spelling} takes no value.")
            return Written(flag, spelling, False if "boolean" in flag.shape.kinds else None)
        if flag.is_switch and not equals and not (left and left[0] in TRUTHS):
            return Written(flag, spelling, True)
        if not equals and (not left or self._is_a_flag_of_ours(left[0])):
            raise ClientError(f"{spelling} needs a value.", hint=self._see_help)
        words = [attached if equals else left.popleft()]
        while flag.shape.kinds == {"array"} and left and not _is_flag(left[0]):  # as a shell's *.png gives them
            words.append(left.popleft())
        return Written(flag, spelling, words)

    def _read(self, flag: Flag, spelling: str, given: list[str] | bool | None, under: Json) -> Any:
        if not isinstance(given, list):
            return given
        if flag is self.find("-o") or flag is self.find("--select"):
            return given[0]  # here - and @ have meanings of their own
        if flag.shape.kinds == {"array"}:
            return [item for word in given for item in read_value(word, flag.shape, spelling)]
        return read_value(given[0], flag.shape, spelling, under.get(flag.name) if flag.is_field else None)

    @staticmethod
    def _set(call: Call, flag: Flag, value: Any) -> None:
        values = call.input if flag.is_field else call.options
        earlier = values.get(flag.name)
        if isinstance(earlier, list) and isinstance(value, list):
            earlier += value
        elif isinstance(earlier, dict) and isinstance(value, dict):
            earlier |= value
        elif flag.name in values and earlier != value:
            raise ClientError(f"{flag} is given twice, and takes one value.")
        else:
            values[flag.name] = value

    def _named(self, spelling: str) -> tuple[Flag, bool]:
        """The flag, and whether this is its --no- form."""
        is_negative = spelling.startswith(("--no-", "--no_"))
        if flag := self.find(spelling):
            return flag, is_negative and not flag.is_field
        if is_negative and (flag := self.find(f"--{spelling[5:]}")) and (flag.is_switch or flag.shape.is_nullable):
            return flag, True
        nearest = did_you_mean(spelling, self.offered())
        raise ClientError(f"{self._capability} has no flag {spelling[:80]}.{nearest}", hint=self._see_help)

    def _is_a_flag_of_ours(self, word: str) -> bool:
        return word in self.offered() or self.find(word.partition("=")[0]) is not None

    def _require_fields(self, given: Json) -> None:
        missing = [str(self.of_field[name]) for name in self._shape.required if name not in given]
        # With a stray field in --input, the gateway's answer is the better one: it names the nearest.
        if missing and given.keys() <= self.of_field.keys():
            raise ClientError(f"{self._capability} needs {' and '.join(missing)}.", hint=self._see_help)

    @property
    def _see_help(self) -> str:
        return f"`capgate run {self._capability} --help` lists its flags."


def _kebab(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name).replace("_", "-").lower()


def _is_flag(word: str) -> bool:
    return bool(re.match(r"--|-[A-Za-z]", word))
