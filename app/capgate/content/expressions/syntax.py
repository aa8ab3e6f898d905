"""Reading an expression, and finding what it names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError

from capgate.content.expressions.evaluation import Functions
from capgate.content.expressions.faults import BadExpression, NotJmesPath, storable
from capgate.content.expressions.measuring import Ruler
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


@lru_cache(maxsize=256)
def parse(text: str) -> Expression:
    if len(text) > LONGEST:
        raise BadExpression(f"is longer than {LONGEST:,} characters")
    tree = tree_of(text, Functions)
    try:
        _check_values(tree, Ruler())
        return Expression(text, tree, frozenset(path[:2] for path in _paths(tree)))
    except RecursionError:
        raise BadExpression("is nested too deeply") from None


def tree_of(text: str, dialect: type[functions.Functions] = functions.Functions) -> Node:
    try:
        tree = jmespath.compile(text).parsed
        _check_calls(tree, dialect.FUNCTION_TABLE)
    except JMESPathError as error:
        raise NotJmesPath(error) from None
    except RecursionError:
        raise BadExpression("is nested too deeply") from None
    return tree


def _check_calls(node: Node, known: Mapping[str, Any]) -> None:
    """The library would find these faults only on evaluating it."""
    if node["type"] == "slice":
        if node["children"][2] == 0:
            raise BadExpression("has a slice whose step is 0")
        return
    if node["type"] == "function_expression":
        name, count = node["value"], len(node["children"])
        if name not in known:
            raise BadExpression(f"has no function '{shorten(storable(name))}'. {suggest(name, known)}")
        takes = known[name]["signature"]
        if count < len(takes) or (count > len(takes) and not takes[-1].get("variadic")):
            raise BadExpression(f"has a bad call: {name}() takes {len(takes)} argument(s), not {count}")
    for child in node["children"]:
        _check_calls(child, known)


def _check_values(node: Node, ruler: Ruler) -> None:
    """Only JSON may come out: the library would pass on any literal, and `&…` as an object of its own."""
    if node["type"] in ("literal", "field", "key_val_pair"):
        ruler.measure(node["value"])
    if node["type"] == "slice":
        return
    if node["type"] == "expref":
        raise BadExpression("has an & that is not the key of map(), sort_by(), min_by() or max_by()")
    for position, child in enumerate(node["children"]):
        is_key = child["type"] == "expref" and _takes_key(node, position)
        _check_values(child["children"][0] if is_key else child, ruler)


def _takes_key(node: Node, position: int) -> bool:
    if node["type"] != "function_expression":
        return False
    known: Mapping[str, Any] = Functions.FUNCTION_TABLE
    return any("expref" in each["types"] for each in known[node["value"]]["signature"][position : position + 1])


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
