"""From a server's list of tools to those that are offered. One odd tool never spoils the rest."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from capgate.capabilities.mounted.schemas import MountedTool
from capgate.content import foreign_schemas
from capgate.infra.text import shorten
from capgate.runtime.context import Runtime

LONGEST_NAME, LONGEST_DESCRIPTION = 128, 10_000
_SCHEMAS_AT_ONCE = 100


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Names that fit a path and a rule. One that had to change gets a mark if it would else be another's."""
    tidied = {name: re.sub(r"[^A-Za-z0-9_.-]+", "_", name)[:LONGEST_NAME] for name in names}
    counts = Counter(tidied.values())

    def unique(name: str, tidy: str) -> str:
        if tidy == name or (counts[tidy] == 1 and tidy.strip("_.-")):
            return tidy
        return f"{tidy[: LONGEST_NAME - 9].strip('_.-') or 'tool'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    return {name: unique(name, tidy) for name, tidy in tidied.items()}


def is_matched(name: str, patterns: Sequence[str]) -> bool:
    """Only `*` is special."""
    return any(
        fnmatchcase(name, re.sub(r"[?\[]", r"[\g<0>]", each)) if "*" in each else name == each for each in patterns
    )


async def offered(
    rt: Runtime, listed: Sequence[Any], include: Sequence[str] | None, read_only: Sequence[str]
) -> tuple[list[MountedTool], list[str]]:
    """The tools, and what their owner should know."""
    by_name: dict[str, dict[str, Any]] = {}
    warnings = []
    for number, tool in enumerate(listed, start=1):
        name = tool.get("name") if isinstance(tool, dict) else None
        if not isinstance(name, str) or not 0 < len(name) <= 1000:
            warnings.append(f"Tool {number} of its list has no usable name, and is left out.")
        elif by_name.setdefault(name, tool) is not tool:
            warnings.append(f"{shorten(name)} is listed twice; the first is used.")
    for field, patterns in (("include", include or ()), ("read_only", read_only)):
        idle = (
            each for each in patterns if each not in by_name and not any(is_matched(name, [each]) for name in by_name)
        )
        warnings += [f"'{each}' in {field} matches no tool." for each in idle]
    shortened = short_names(list(by_name))
    names = [name for name in by_name if include is None or is_matched(name, include)]
    tools: dict[str, MountedTool] = {}
    for start in range(0, len(names), _SCHEMAS_AT_ONCE):
        batch = names[start : start + _SCHEMAS_AT_ONCE]
        usable = await rt.parsers.run(foreign_schemas.made_usable, [by_name[name].get("inputSchema") for name in batch])
        for name, (schema, given_up) in zip(batch, usable, strict=True):
            warnings += [f"{shorten(name)}: {given_up}."] if given_up else []
            description = next(
                (text for key in ("description", "title") if isinstance(text := by_name[name].get(key), str)), ""
            )
            tool = MountedTool(
                short_name=shortened[name],
                name=name,
                description=shorten(description.strip(), LONGEST_DESCRIPTION),
                input_schema=schema,
                is_read_only=is_matched(name, read_only),
            )
            tools.setdefault(tool.short_name, tool)
    return list(tools.values()), warnings
