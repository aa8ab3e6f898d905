"""Text from outside, made fit to store and to show."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

MOST_LISTED = 12

# Postgres stores neither NUL nor a lone surrogate.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_MAY_BE_UNSTORABLE = re.compile(r"\\(?:x00|ud[89a-f])")


def is_storable(text: str) -> bool:
    return not _UNSTORABLE.search(text)


def clean(value: Any) -> Any:
    """Replace what Postgres cannot store, in a string or throughout a JSON value."""
    return value if _is_plainly_clean(value) else _cleaned(value)


def _is_plainly_clean(value: Any) -> bool:
    """Nearly every value is, and `repr`, which escapes all that is unprintable, tells so much faster than a walk."""
    return not isinstance(value, str) and not _MAY_BE_UNSTORABLE.search(repr(value))


def _cleaned(value: Any) -> Any:
    match value:
        case str():
            return _UNSTORABLE.sub("\ufffd", value)
        case dict():
            return {_cleaned(key): _cleaned(item) for key, item in value.items()}
        case list() | tuple():
            return [_cleaned(item) for item in value]
    return value


def shorten(text: str, length: int = 80) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def suggest(name: str, valid: Iterable[str], *, likeness: float = 0.5) -> str:
    """A sentence that offers the nearest valid name, or else lists them."""
    names = list(valid)
    if nearest := difflib.get_close_matches(name[:100], names, n=1, cutoff=likeness):
        return f"Did you mean '{nearest[0]}'?"
    listed = ", ".join(names[:MOST_LISTED]) + (" and more" if len(names) > MOST_LISTED else "")
    return f"Valid: {listed}." if names else "None is taken here."


def byte_size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:.4g} TB"
