"""A SKILL.md: YAML between two lines of dashes, and then instructions. See https://agentskills.io/specification."""

import re
import unicodedata
from typing import NamedTuple

import yaml

from capgate.infra.text import is_storable, shorten

LONGEST_NAME, LONGEST_DESCRIPTION, LONGEST_FRONT = 64, 1024, 16_000
_FRONT = re.compile(r"(\s*)---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


class Front(NamedTuple):
    name: str
    description: str


def check_name(name: str) -> str:
    name = unicodedata.normalize("NFKC", name.strip())
    nearest = "-".join(re.findall(r"[^\W_]+", name.lower()))[:LONGEST_NAME].strip("-")
    if not name or name != nearest:
        rule = f"up to {LONGEST_NAME} lowercase letters and digits, with single hyphens between them"
        raise ValueError(f"a skill's name is {rule}, as in '{nearest or 'weekly-report'}'")
    return name


def front_of(text: str) -> Front:
    """Else `ValueError`. `text` has no byte-order mark and no carriage return."""
    if not is_storable(text):
        raise ValueError("holds U+0000, which cannot be stored")
    if not (found := _FRONT.match(text[:LONGEST_FRONT])):
        raise ValueError("must start with `name:` and `description:` between two lines of ---")
    try:
        fields = yaml.load(found[2], yaml.BaseLoader)  # which reads `no` and `1.0` as text, and builds nothing else
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f" in line {mark.line + found[1].count(chr(10)) + 2}" if mark else ""
        why = shorten(str(getattr(error, "problem", "it cannot be read")))
        raise ValueError(f"is not YAML{line} ({why}). Put a value that has a colon in quotes") from None
    name, description = (fields.get(key) if isinstance(fields, dict) else None for key in ("name", "description"))
    if not isinstance(name, str):
        raise ValueError("needs a `name:` at its top")
    if (
        not isinstance(description, str)
        or not 0 < len(description.strip()) <= LONGEST_DESCRIPTION
        or not is_storable(description)
    ):
        raise ValueError(
            f"needs a `description:` of at most {LONGEST_DESCRIPTION:,} characters: what it does, and when to use it"
        )
    return Front(check_name(name), description.strip())
