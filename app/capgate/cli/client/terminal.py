"""What the user sees. Results go to standard output: laid out for a person at a terminal, else as JSON alone.
Notes, errors and progress go to standard error.

Text from the gateway may come from any web page, so none of it is read as markup or reaches a terminal as an escape.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capgate.cli.client.errors import ClientError, Exit

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, as in a pipe.")]

_UNSAFE = "\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff"  # C1 controls, direction overrides, lone surrogates
_UNSAFE_IN_TEXT = re.compile(f"[\x00-\x08\x0b-\x1f{_UNSAFE}]")
_UNSAFE_IN_JSON = re.compile(f"[{_UNSAFE}]")


def plain(value: object) -> str:
    """Text that a terminal will only show."""
    return _UNSAFE_IN_TEXT.sub("\ufffd", str(value).replace("\r\n", "\n"))


def to_json(value: Any, *, indent: int | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=None if indent else (",", ":"))
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def credits_text(count: int) -> str:
    return f"{count:,} credit{'' if count == 1 else 's'}"


class Bar:
    """One line of progress. Where none can be shown, it does nothing."""

    def __init__(self, progress: "Progress | None" = None) -> None:
        self._progress = progress

    def advance(self, amount: int) -> None:
        if self._progress:
            self._progress.advance(self._progress.task_ids[0], amount)

    def update(self, label: str | None = None, *, done: int | None = None, total: int | None = None) -> None:
        if self._progress:
            description = label and _one_line(label)
            self._progress.update(self._progress.task_ids[0], description=description, completed=done, total=total)


class Terminal:
    def __init__(self, as_json: bool = False) -> None:
        self.for_people = sys.stdout.isatty() and not as_json
        self.shows_progress = sys.stderr.isatty() and not as_json

    def result(self, value: Any, show: Callable[[], None] | None = None) -> None:
        """`value` as JSON for a program. A person gets what `show` prints, or else an outline of it."""
        if not self.for_people:
            self.write(f"{to_json(value, indent=2 if sys.stdout.isatty() else None)}\n".encode())
        elif show:
            show()
        else:
            self.outline(value)

    def line(self, text: str = "", *, style: str | None = None) -> None:
        """On standard output, and never wrapped, so that a link stays whole."""
        self._out.print(plain(text), style=style, soft_wrap=True)

    def text(self, text: str) -> None:
        """Words, such as help, that are the same in a pipe."""
        self.write(f"{plain(text)}\n".encode())

    def content(self, text: str) -> None:
        """As it is for a program. On a screen it is harmless, and the prompt gets a line of its own."""
        if sys.stdout.isatty():
            text = plain(text).removesuffix("\n") + "\n"
        self.write(text.encode(errors="replace"))

    def outline(self, value: Any) -> None:
        for line in _outline(value):
            self.line(line)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """The first column, which names the row, is never folded."""
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, pad_edge=False, header_style="bold", show_header=any(columns))
        for index, column in enumerate(columns):
            table.add_column(Text(plain(column)), overflow="fold", no_wrap=index == 0)
        for row in rows:
            table.add_row(*(Text("" if cell is None else plain(cell)) for cell in row))
        self._out.print(table)

    def write(self, content: bytes) -> None:
        """Bytes on standard output, as they are."""
        try:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        except OSError as error:
            # Python flushes once more as it exits, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                raise SystemExit(Exit.CLOSED_PIPE) from None
            raise ClientError.of_file("write to", "standard output", error) from None

    def note(self, text: str) -> None:
        print(plain(text), file=sys.stderr, flush=True)

    def error(self, error: ClientError) -> None:
        self.note(f"capgate: {error.detail}" + (f" [{error.code}]" if error.code else ""))
        if error.hint:
            self.note(error.hint)

    @contextmanager
    def progress(self, label: str, *, total: int | None = None, in_bytes: bool = False) -> Iterator[Bar]:
        """A bar that goes away when the work ends. Without a total, it pulses."""
        if not self.shows_progress:
            yield Bar()
            return
        from rich.progress import Progress

        from capgate.cli.client.progress import columns

        console = _console(stderr=True)
        with Progress(*columns(in_bytes=in_bytes), console=console, transient=True, redirect_stdout=False) as progress:
            progress.add_task(_one_line(label), total=total)
            yield Bar(progress)

    @cached_property
    def _out(self) -> "Console":
        return _console(stderr=False)


def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _one_line(text: str) -> str:
    return " ".join(plain(text).split())


def _outline(value: Any) -> Iterator[str]:
    """Nested data as indented lines, without its null fields."""
    if isinstance(value, dict) and value:
        for name, item in value.items():
            if item is None:
                continue
            lines = list(_outline(item))
            if len(lines) == 1 and not (item and isinstance(item, dict | list)):
                yield f"{name}: {lines[0]}"
            else:
                yield f"{name}:"
                yield from (f"  {line}" for line in lines)
    elif isinstance(value, list) and value:
        for item in value:
            yield from (f"{' ' if index else '-'} {line}" for index, line in enumerate(_outline(item)))
    else:
        yield from value.split("\n") if isinstance(value, str) else [to_json(value)]
