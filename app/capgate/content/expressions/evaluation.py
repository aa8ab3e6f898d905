"""Evaluating an expression within a budget.

A few characters of JMESPath can double a value, so a short expression can ask for any amount of memory. Lists and
objects share their parts, which makes doubling them free: the cost comes with flattening, comparing or writing them
out. Each of those is paid for before it is done, in units of about a byte.
"""

import html
import json
import sys
from typing import Any

from jmespath import functions
from jmespath.exceptions import JMESPathTypeError
from jmespath.visitor import TreeInterpreter

from capgate.content.expressions.faults import EVALUATION_ERRORS, in_brief
from capgate.content.expressions.faults import BadExpression as BadExpression
from capgate.content.expressions.faults import Overgrown as Overgrown
from capgate.content.expressions.measuring import Extent, Ruler
from capgate.infra.settings import Settings
from capgate.infra.text import byte_size

DEEPEST: int = Settings.model_fields["max_json_depth"].default

_LEAST_WORK = 64_000_000
_WORK_PER_BYTE = 8
_WORK_PER_VISIT = 100
_WORK_PER_ITEM = 16

_PICKING_NODES = frozenset({"field", "subexpression", "index_expression", "index", "current", "identity", "pipe"})
_PICKING_FUNCTIONS = frozenset({"length", "not_null", "to_array", "type"})
_REARRANGING_FUNCTIONS = frozenset({"keys", "map", "max_by", "merge", "min_by", "reverse", "sort_by", "values"})
_WRITING_FUNCTIONS = frozenset({"html", "join", "to_string"})


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def is_truthy(value: Any) -> bool:
    """As JMESPath has it: 0 is true."""
    return value is not False and value not in (None, "", [], {})


class Functions(functions.Functions):
    @functions.signature({"types": []})
    def _func_html(self, value: Any) -> str | None:
        return None if value is None else html.escape(as_text(value))

    @functions.signature({"types": ["object"], "variadic": True})
    def _func_merge(self, *objects: Any) -> dict[str, Any]:
        """The library checks only the first, and would take keys of any type from a list of pairs."""
        merged: dict[str, Any] = {}
        for each in objects:
            if not isinstance(each, dict):
                raise JMESPathTypeError("merge", each, type(each).__name__, ["object"])
            merged.update(each)
        return merged


class Budget(TreeInterpreter):
    """Evaluates any number of expressions, which share it."""

    def __init__(self, limit: int, max_depth: int = DEEPEST) -> None:
        super().__init__()
        self._functions = Functions()
        self._limit, self._max_depth = limit, max_depth
        self._work_left = _LEAST_WORK + limit * _WORK_PER_BYTE
        self._ruler = Ruler(self._spend)

    def evaluate(self, tree: Any, value: Any) -> Any:
        """The result is within the limits, unless it is simply a part of `value`."""
        try:
            result = self.visit(tree, value)
            if not _only_picks(tree):
                self.require_room(self.size(result))
        except BadExpression:
            raise
        except JMESPathTypeError as error:  # its own message would write out the value, however large
            wanted = " or ".join(error.expected_types)
            given = functions.TYPES_MAP.get(error.actual_type, error.actual_type)
            raise BadExpression(f"cannot be evaluated: {error.function_name}() takes {wanted}, not {given}") from None
        except EVALUATION_ERRORS as error:
            raise BadExpression(f"cannot be evaluated: {in_brief(error)}") from None
        return result

    def require_room(self, size: int) -> None:
        if size > self._limit:
            raise Overgrown(f"would grow past the limit of {byte_size(self._limit)}")

    def size(self, value: Any, *, below: int = 0) -> int:
        """Its bytes as JSON, if it may be stored `below` so many levels."""
        extent = self._measure(value)
        if extent.depth and below + extent.depth > self._max_depth:
            raise self._too_deep()
        return extent.size

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        self._spend(_WORK_PER_VISIT)
        return super().visit(node, *args, **kwargs)

    def visit_flatten(self, node: Any, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        if isinstance(base, list):
            self._spend(_WORK_PER_ITEM * sum(1 + len(item) if isinstance(item, list) else 1 for item in base))
        return super().visit_flatten(_given(node, base), value)

    def visit_slice(self, node: Any, value: Any) -> Any:
        part = super().visit_slice(node, value)
        self._spend(sys.getsizeof(part))
        return part

    def visit_comparator(self, node: Any, value: Any) -> Any:
        left, right = (self.visit(child, value) for child in node["children"])
        if type(left) is type(right) and isinstance(left, str | list | dict) and left and right:
            self._spend(min(self._bulk(left), self._bulk(right)))
        return super().visit_comparator(_given(node, left, right), value)

    def visit_expref(self, node: Any, value: Any) -> Any:
        metered: Any = {**node, "children": [{**node, "type": "key"}]}
        return super().visit_expref(metered, value)

    def visit_key(self, node: Any, value: Any) -> Any:
        """What `&…` gives for one item, which may then be compared with the others."""
        key = self.visit(node["children"][0], value)
        self._spend(len(key) if isinstance(key, str) else 0)
        return key

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        name, arguments = node["value"], [self.visit(child, value) for child in node["children"]]
        self._spend(_WORK_PER_VISIT)
        if name in _PICKING_FUNCTIONS:
            return self._functions.call_function(name, arguments)
        self._spend(self._price(name, arguments))
        result = self._functions.call_function(name, arguments)
        self._spend(sys.getsizeof(result))
        if isinstance(result, int | float):
            self._measure(result)  # to_number() and sum() can leave JSON's numbers
        return result

    def _price(self, function: str, arguments: list[Any]) -> int:
        if function in _REARRANGING_FUNCTIONS:
            return _WORK_PER_ITEM * sum(len(each) for each in arguments if isinstance(each, str | list | dict))
        bulk = sum(map(self._bulk, arguments))
        if function in _WRITING_FUNCTIONS:
            written = bulk
            if function == "join" and isinstance(arguments[0], str) and isinstance(items := arguments[1], list):
                written = len(arguments[0]) * (len(items) - 1) + sum(len(i) for i in items if isinstance(i, str))
            self.require_room(written)
        return bulk

    def _bulk(self, value: Any) -> int:
        return len(value) if isinstance(value, str) else self._measure(value).size

    def _measure(self, value: Any) -> Extent:
        try:
            return self._ruler.measure(value)
        except RecursionError:
            raise self._too_deep() from None

    def _too_deep(self) -> Overgrown:
        return Overgrown(f"would be nested deeper than the limit of {self._max_depth} levels")

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise Overgrown("takes too much work")


def _given(node: Any, *operands: Any) -> Any:
    """The node with its operands already evaluated, for the library to finish."""
    return {**node, "children": [{"type": "literal", "value": operand} for operand in operands]}


def _only_picks(node: Any) -> bool:
    return node["type"] in _PICKING_NODES and all(map(_only_picks, node["children"]))
