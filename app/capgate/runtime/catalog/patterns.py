"""A capability pattern is a name, or one with `*` for any run of characters."""

from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

Pattern = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.*-]{1,200}$", examples=["image.*"])]


def matches(pattern: str, name: str) -> bool:
    # `Pattern` admits none of fnmatch's other special characters.
    return fnmatchcase(name, pattern)
