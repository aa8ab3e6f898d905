"""One word of a command line as the JSON value that a schema asks for."""

import codecs
import json
import math
import re
import sys
from pathlib import Path
from typing import Any, BinaryIO

from capgate.cli.client.documents import Document, of_json
from capgate.cli.client.errors import ClientError, Exit, Json, did_you_mean
from capgate.cli.client.shapes import Shape, kind_of

LONGEST_TEXT = 64 * 1024**2  # far past what a gateway takes in a request; it keeps a mistake from filling memory
YAML_SUFFIXES = (".yaml", ".yml")
TRUTHS = {"true": True, "false": False}
_KIND_NAMES = {"integer": "a whole number", "number": "a number", "boolean": "true or false", "array": "a JSON list"}


def read_value(word: str, shape: Shape, flag: str, under: Any = None) -> Any:
    """For a list, the items that this word adds. Where the schema is open, text is laid over the text `under` it."""
    if isinstance(under, str) and not shape.kinds:
        return _text(word, flag)
    if shape.kinds == {"array"}:
        return _items(word, shape.item, flag)
    if shape.kinds == {"object"}:
        return _object(word, shape, flag, under if isinstance(under, dict) else {})
    if shape.is_file:
        return word
    text = _text(word, flag)
    if shape.kinds == {"string"}:
        # A field with a longest length is a value, such as a password, and not a document to keep byte for byte.
        return text.rstrip("\r\n") if _is_indirect(word) and (shape.get("maxLength") or shape.get("format")) else text
    try:
        value = _loads(text)
        kinds = shape.kinds | ({"integer"} if "number" in shape.kinds else set())
        if not kinds or kind_of(value) in kinds:
            return value
    except ValueError:
        pass
    if not shape.kinds or "string" in shape.kinds:
        return text
    if re.fullmatch(r"[+-]?[0-9]{1,18}", text) and shape.kinds & {"integer", "number"}:
        return int(text)
    if re.fullmatch(r"[+-]?[0-9]{0,18}\.[0-9]+", text) and "number" in shape.kinds:
        return float(text)
    wanted = " or ".join(_KIND_NAMES.get(kind, "a JSON object") for kind in sorted(shape.kinds))
    raise ClientError(f"{flag} takes {wanted}, not '{_short(text)}'.")


def read_object(word: str, flag: str) -> Document:
    document = _document(word, flag)
    if document.value is None and _is_indirect(word):
        raise ClientError(f"{document.source} is empty.")
    if not isinstance(document.value, dict):
        hint = """It looks like '{"name": "value"}', or in a YAML file like `name: value`."""
        wanted = f"{document.source} must hold an object" if _is_indirect(word) else f"{flag} takes a JSON object"
        raise ClientError(f"{wanted}.", hint=hint)
    return document


def short_form(shape: Shape) -> tuple[str | None, str | None]:
    """The field of an object that a bare word fills, and the one that names it.

    The first is its only file field, or else its only required one. The second is the one other text that a file needs.
    """
    files = [name for name, field in shape.fields.items() if field.is_file]
    if len(files) != 1:
        return (shape.required[0] if len(shape.required) == 1 else None), None
    others = [name for name in shape.required if name not in files]
    return files[0], others[0] if len(others) == 1 and shape.field(others[0]).kinds == {"string"} else None


def _items(word: str, item: Shape, flag: str) -> list[Any]:
    if item.kinds <= {"string"}:
        try:
            if isinstance(listed := _loads(word), list):
                return listed
        except ValueError:
            pass  # text may start with a bracket
    elif word.lstrip().startswith("[") or (_is_indirect(word) and not short_form(item)[1]):
        value = _document(word, flag).value
        return value if isinstance(value, list) else [value]
    return [read_value(word, item, flag)]


def _object(word: str, shape: Shape, flag: str, under: Json) -> Json:
    main, label = short_form(shape)
    if word.lstrip().startswith("{") or (_is_indirect(word) and not label):
        return dict(read_object(word, flag).value)
    # A comma divides only before a field's name, so that values may hold commas.
    name = "|".join(map(re.escape, shape.fields)) or r"[\w.-]+"
    first, *rest = re.split(f",(?=(?:{name})=)", word)
    value: Json = {}
    if re.match(f"(?:{name})=", first):
        rest.insert(0, first)
    elif main is None:
        nearest = did_you_mean(first.partition("=")[0], shape.fields)
        raise ClientError(f"{flag} takes NAME=VALUE or a JSON object, not '{_short(word)}'.{nearest}")
    elif label:
        value = _named_file(first, main, label)
    else:
        value = {main: read_value(first, shape.field(main), flag)}
    for pair in rest:
        key, _, text = pair.partition("=")
        value[key] = read_value(text, shape.field(key), f"{flag} {key}", under.get(key))
    if label and label not in value:
        raise ClientError(
            f"{flag}: '{_short(word)}' needs a {label}.", hint=f"Write {label.upper()}=FILE, or add ,{label}=…"
        )
    return value


def _named_file(word: str, file_field: str, label: str) -> Json:
    """`FILE`, which keeps its own name, or `NAME=FILE`."""
    name, equals, file = word.partition("=")
    if equals and ":" not in name and not exists(word):
        return {label: name, file_field: file}
    name = word.removeprefix("@").partition("?")[0] if not exists(word) else word
    name = name.rstrip("/").rpartition("/")[2]
    nameless = word == "-" or word.startswith("data:") or re.fullmatch(r"art_[0-9a-z]+", word)
    return {file_field: word} if nameless else {label: name, file_field: word}


def exists(path: str) -> bool:
    try:
        return Path(path).exists()
    except OSError:
        return False


def _is_indirect(word: str) -> bool:
    return word == "-" or (word.startswith("@") and not word.startswith("@@"))


def _text(word: str, flag: str) -> str:
    """The word itself, the text of `@file`, or standard input for `-`."""
    if not _is_indirect(word):
        return word.removeprefix("@")
    if word in ("-", "@-"):
        with standard_input(flag) as stream:
            source, content = "Standard input", stream.read(LONGEST_TEXT + 1)
    else:
        source = f"'{word[1:]}'"
        try:
            with Path(word[1:]).expanduser().open("rb") as file:
                content = file.read(LONGEST_TEXT + 1)
        except (OSError, RuntimeError) as error:
            detail = f"{flag}: cannot read '{_short(word[1:])}': {getattr(error, 'strerror', error)}."
            hint = "@ reads a file. For text that starts with @, write @@."
            raise ClientError(detail, hint=hint, exit_code=Exit.LOCAL_FILE) from None
    if len(content) > LONGEST_TEXT:
        raise ClientError(f"{source} is too long for {flag}.", hint="Pass it as a file.", exit_code=Exit.LIMIT)
    try:
        return content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        hint = f"See line {line}. Save it as UTF-8, or give it to a field that takes a file."
        raise ClientError(f"{source} is not UTF-8 text, which {flag} takes.", hint=hint) from None


def standard_input(flag: str) -> BinaryIO:
    """Close it after use: that is how a second reader finds out."""
    if sys.stdin is None or sys.stdin.closed:
        raise ClientError(f"{flag}: standard input is closed, or was read already.", hint="Use - only once.")
    return sys.stdin.buffer


def _document(word: str, flag: str) -> Document:
    """JSON, or from a file YAML too: by the file's name, or else by its first character."""
    text = re.sub(r"\r\n?", "\n", _text(word, flag))
    if not _is_indirect(word):
        hint = "Put single quotes round it and double quotes inside, or read it from a file with @FILE."
        return of_json(text, flag, hint)
    source = "Standard input" if word in ("-", "@-") else word[1:]
    if not text.strip():
        raise ClientError(f"{source} is empty.")
    if text.lstrip().startswith("```"):
        line = text.count("\n", 0, text.index("`")) + 1
        raise Document(source).fault(line, "it starts with a Markdown fence", "Delete the ``` lines.")
    suffix = Path(source).suffix.lower()
    if suffix == ".json" or (suffix not in YAML_SUFFIXES and text.lstrip().startswith(("{", "["))):
        return of_json(text, source, "JSON has no comments or final commas. A file named .yaml may have both.")
    from capgate.cli.client.yaml_documents import of_yaml  # few commands need it, and all would load it

    return of_yaml(text, source)


def _loads(text: str) -> Any:
    def finite(number: str) -> float:
        if not math.isfinite(value := float(number)):
            raise ValueError(f"{_short(number)} is not a finite number")
        return value

    try:
        return json.loads(text, parse_constant=finite, parse_float=finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _short(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:79]}…"
