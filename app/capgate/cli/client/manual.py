"""A capability's `--help`, from what the gateway says of it."""

import re
import shlex
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from capgate.cli.client.errors import Json
from capgate.cli.client.flags import OURS, Flag, Flags
from capgate.cli.client.shapes import Shape
from capgate.cli.client.terminal import to_json
from capgate.cli.client.values import short_form

_METAVARS = {"string": "TEXT", "integer": "N", "number": "NUMBER", "object": "NAME=VALUE|JSON", "boolean": "true|false"}
_LEGEND = {
    "FILE": "A FILE is a local path, an artifact id, drive:/path or a URL.",
    "TEXT": "For TEXT, @notes.txt reads that local file, and - reads stdin.",
}
_BRIEF_OPTIONS = "Options: -o FILE, --select JMESPATH, --raw, --no-wait, --quote and more in `capgate run --help`."
_PLAIN_WORD = re.compile(r"\w\S*")
_FLAG_COLUMN = 30
_DEEPEST_OUTPUT = 3


def general_help() -> str:
    return "\n".join(
        [
            "Usage: capgate run CAPABILITY [FLAGS]",
            "       capgate run WORKFLOW.yaml [--inputs NAME=VALUE] [--resume-from JOB] [FLAGS]",
            "",
            "Run a capability and wait for its end. `capgate find` lists them, and",
            "`capgate run CAPABILITY --help` shows the flags of one.",
            *_section("Options", _our_rows()),
        ]
    )


def capability_help(capability: Json, *, brief: bool = False) -> str:
    """`brief` is for a program, which would otherwise read the same options again for each capability."""
    name, shape = capability["name"], Shape(capability["input_schema"])
    flags = Flags(name, shape)
    needed = [_usage(flags.of_field[field]) for field in shape.required]
    rows = [row for flag in flags.of_field.values() for row in _rows(flag, flag.name in shape.required)]
    lines = [
        " ".join(["Usage: capgate run", name, *needed, "[FLAGS]"]),
        "",
        *textwrap.wrap(f"{capability['summary']} Effect: {capability['effect']}.", _width()),
        *_section("Input", rows),
    ]
    for metavar, meaning in _LEGEND.items():
        if any(metavar in usage for usage, _ in rows):
            lines.append(f"  {meaning}")
    lines += ["", "Output, as --select sees it:", f"  {_sketch(Shape(capability['output_schema']))}"]
    lines += _section("Models, in order of preference", [_model_row(model) for model in capability["models"]])
    lines += ["", _BRIEF_OPTIONS] if brief else _section("Options", _our_rows())
    example = [word for field, value in capability["example"].items() for word in _words(flags, field, value)]
    return "\n".join([*lines, "", "Example:", f"  {shlex.join(['capgate', 'run', name, *example])}"])


def _our_rows() -> list[tuple[str, str]]:
    return [(f"{flag} {flag.shape.get('title')}", flag.shape.get("description")) for flag in OURS]


def _rows(flag: Flag, is_required: bool) -> Iterator[tuple[str, str]]:
    is_list = flag.shape.kinds == {"array"}
    inner = flag.shape.item if is_list else flag.shape
    about = _about(flag.shape, is_required)
    if is_list:
        about += " Repeat it for more."
    yield _usage(flag), about
    if inner.fields:
        yield "    NAME=VALUE,… or JSON", (is_list and inner.get("description")) or ""
    for name, field in inner.fields.items():
        yield f"    {name}={_metavar(field)}", _about(field, name in inner.required)
    for word, meaning in _short_examples(inner):
        yield f"    {flag} {word}", meaning


def _short_examples(shape: Shape) -> Iterator[tuple[str, str]]:
    """The ways to give a local file for an object."""
    main, label = short_form(shape)
    if not (main and shape.field(main).is_file):
        return
    if label:
        yield "a.png img/b.png=b.png", f"Two local files, copied as they are. The second gets another {label}."
        if "markdown" in shape.fields:
            yield f"{label}=index.html,markdown=@notes.md", "A local markdown file, made into a page."
    elif number := next((name for name, field in shape.fields.items() if field.kinds & {"integer", "number"}), None):
        yield f"a.png,{number}=3", f"A local file, with its {number}."


def _usage(flag: Flag) -> str:
    return f"{flag}, --no-{str(flag)[2:]}" if flag.is_switch else f"{flag} {_metavar(flag.shape)}"


def _metavar(shape: Shape, *, in_a_list: bool = False) -> str:
    if shape.is_file:
        return "FILE"
    if shape.choices:
        return "|".join(map(str, shape.choices))
    if shape.kinds == {"array"} and not in_a_list:
        return f"{_metavar(shape.item, in_a_list=True)} …"
    main, label = short_form(shape)
    if main and shape.field(main).is_file:
        return f"[{label.upper()}=]FILE" if label else "FILE"
    return _METAVARS.get(min(shape.kinds), "JSON") if len(shape.kinds) == 1 else "VALUE"


def _about(shape: Shape, is_required: bool) -> str:
    facts = ["Required." if is_required else "", shape.get("description") or ""]
    least, most = shape.get("minimum"), shape.get("maximum")
    if least is not None and most is not None and most < 2**31 - 1:  # a larger one is only the type's own end
        facts.append(f"From {least} to {most}.")
    if shape.get("default") is not None:
        facts.append(f"Default: {_word(shape.get('default'))}.")
    elif examples := shape.get("examples"):
        facts.append(f"Such as {_word(examples[0])}.")
    return " ".join(facts)


def _model_row(model: Json) -> tuple[str, str]:
    about = f"{model['credits']} credit{'' if model['credits'] == 1 else 's'} per {model['unit']}."
    if model.get("takes"):
        taken = (
            f"{name} ({'|'.join(field['values'])})" if field.get("values") else name
            for name, field in model["takes"].items()
        )
        about += f" Takes {', '.join(taken)}."
    if model.get("options"):
        about += f" Options: {', '.join(f'{name}={_metavar(Shape(each))}' for name, each in model['options'].items())}."
    return model["name"], about


def _sketch(shape: Shape, depth: int = 0) -> str:
    if depth > _DEEPEST_OUTPUT:
        return ""
    if shape.kinds == {"array"}:
        return f"[{_sketch(shape.item, depth + 1) or '…'}]"
    sketches = ((name, _sketch(field, depth + 1)) for name, field in shape.fields.items())
    inside = ", ".join(f"{name}: {sketch}" if sketch else name for name, sketch in sketches)
    return f"{{{inside}}}" if inside else ""


def _words(flags: Flags, field: str, value: Any) -> list[str]:
    """What sets this field of an example."""
    flag = flags.of_field.get(field)
    if flag is None or value is None or value == "-":
        return ["--input", to_json({field: value})]
    if flag.is_switch:
        return [str(flag) if value else f"--no-{str(flag)[2:]}"]
    takes_words = flag.shape.kinds == {"array"} and flag.shape.item.kinds == {"string"}
    if takes_words and value and all(_PLAIN_WORD.fullmatch(str(item)) for item in value):
        return [str(flag), *value]
    word = _word(value)
    return [str(flag), f"@{word}" if word.startswith("@") else word]


def _word(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def _section(title: str, rows: Sequence[tuple[str, str]]) -> list[str]:
    lines = ["", f"{title}:"] if rows else []
    indent = " " * _FLAG_COLUMN
    for name, about in rows:
        wrapped = textwrap.wrap(" ".join(about.split()), _width() - _FLAG_COLUMN, break_on_hyphens=False)
        fits = wrapped and len(name) < _FLAG_COLUMN - 3
        lines.append(f"  {name}".ljust(_FLAG_COLUMN) + wrapped.pop(0) if fits else f"  {name}")
        lines += [indent + line for line in wrapped]
    return lines


def _width() -> int:
    return max(60, min(shutil.get_terminal_size((120, 0)).columns, 120))
