"""From a server's list of tools to those that are offered. One odd tool never spoils the rest."""

import asyncio
import fnmatch
import hashlib
import re
from collections.abc import Collection, Sequence
from typing import Any

from capgate.capabilities.mounted.schemas import MountedTool
from capgate.content import foreign_schemas
from capgate.infra.text import shorten
from capgate.runtime.context import Runtime

LONGEST_NAME, LONGEST_DESCRIPTION = 128, 10_000
_SCHEMAS_AT_ONCE = 100


def short_name(name: str) -> str:
    """One that fits a path and a rule. It depends on no other tool, so a refresh moves none out from under its rule."""
    if (tidy := re.sub(r"[^A-Za-z0-9_.-]+", "_", name)[:LONGEST_NAME]) == name:
        return name
    return f"{tidy[: LONGEST_NAME - 9].strip('_.-') or 'tool'}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _matches(patterns: Sequence[str], names: Collection[str]) -> dict[str, list[str]]:
    """The names that each pattern matches. Only `*` is special."""
    return {
        each: fnmatch.filter(names, re.sub(r"[?\[]", r"[\g<0>]", each)) if "*" in each else [each] * (each in names)
        for each in patterns
    }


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
    chosen: dict[str, set[str]] = {}
    for field, patterns in (("include", ["*"] if include is None else include), ("read_only", read_only)):
        matches = await asyncio.to_thread(_matches, patterns, by_name)
        warnings += [f"'{each}' in {field} matches no tool." for each in matches if not matches[each] and each != "*"]
        chosen[field] = set().union(*matches.values())
    names = [name for name in by_name if name in chosen["include"]]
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
                short_name=short_name(name),
                name=name,
                description=shorten(description.strip(), LONGEST_DESCRIPTION),
                input_schema=schema,
                is_read_only=name in chosen["read_only"],
            )
            tools.setdefault(tool.short_name, tool)
    return list(tools.values()), warnings
