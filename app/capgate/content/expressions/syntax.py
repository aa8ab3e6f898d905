"""Reading an expression, and finding what it names."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from capgate.content.expressions.evaluation import BadExpression, Functions
from capgate.infra.text import shorten, suggest

LONGEST = 2000
Node = Any
Path = tuple[str, ...]

# Each of these applies its later children to what the first one gave.
_CHAINS = ("subexpression", "index_expression", "pipe", "projection", "value_projection", "filter_projection")


@dataclass(frozen=True)
class Expression:
    text: str
    tree: Node
    names: frozenset[Path]
    """The start of each path that it reads from the root, up to two names of it: `("steps", "hero")`."""


@lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    if len(text) > LONGEST:
        raise BadExpression(f"is longer than {LONGEST:,} characters")
    try:
        tree = jmespath.compile(text).parsed
        _check_calls(tree)
        return Expression(text, tree, frozenset(path[:2] for path in _paths(tree)))
    except JMESPathError as error:
        why = shorten(str(error).splitlines()[0].removesuffix(" for expression:").rstrip(":,"), 200)
        raise BadExpression(f"is not JMESPath ({why})") from None
    except RecursionError:
        raise BadExpression("is nested too deeply") from None


def _check_calls(node: Node) -> None:
    """The library would find these faults only on evaluating it."""
    if node["type"] == "slice":
        if node["children"][2] == 0:
            raise BadExpression("has a slice whose step is 0")
        return
    if node["type"] == "function_expression":
        name, count, known = node["value"], len(node["children"]), Functions.FUNCTION_TABLE
        if name not in known:
            raise BadExpression(f"has no function '{shorten(str(name))}'. {suggest(str(name), known)}")
        takes = known[name]["signature"]
        if count < len(takes) or (count > len(takes) and not takes[-1].get("variadic")):
            raise BadExpression(f"calls {name}() with {count} argument(s), and it takes {len(takes)}")
    for child in node["children"]:
        _check_calls(child)


def _paths(node: Node) -> Iterator[Path]:
    if (plain := _plain_path(node)) is not None:
        yield plain
    elif node["type"] in _CHAINS:
        first, *later = node["children"]
        if (start := _plain_path(first)) is not None and node["type"] in ("subexpression", "pipe"):
            rest = {**node, "children": later} if len(later) > 1 else later[0]
            yield from (start + path for path in list(_paths(rest)) or [()])
        else:
            yield from _paths(first)
    elif node["type"] not in ("expref", "slice"):
        for child in node["children"]:
            yield from _paths(child)


def _plain_path(node: Node) -> Path | None:
    match node["type"]:
        case "field":
            return (node["value"],)
        case "current" | "identity":
            return ()
        case "subexpression" | "pipe":
            parts = [_plain_path(child) for child in node["children"]]
            return None if None in parts else tuple(name for part in parts for name in part or ())
    return None
