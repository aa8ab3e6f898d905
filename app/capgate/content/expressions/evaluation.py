"""Evaluating an expression within a budget.

A few characters of JMESPath can double a value, so a short expression can ask for any amount of memory. Here each
value that is built is measured as JSON, by what it shares with others and not by walking it again, and none may pass
the limit. All the work together is bounded too.
"""

import html
import json
from typing import Any

from jmespath import functions
from jmespath.visitor import TreeInterpreter

from capgate.infra.text import byte_size

_WORK_PER_BYTE = 8
_WORK_PER_VISIT = 200
_ONLY_PICK = frozenset({"field", "subexpression", "index_expression", "index", "current", "identity", "pipe", "expref"})


class BadExpression(ValueError):
    """The message follows the expression: 'is not JMESPath'."""


class Overgrown(BadExpression):
    pass


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def is_truthy(value: Any) -> bool:
    """As JMESPath has it: 0 is true."""
    return value is not False and value not in (None, "", [], {})


class Functions(functions.Functions):
    @functions.signature({"types": []})
    def _func_html(self, value: Any) -> str | None:
        return None if value is None else html.escape(as_text(value))


class Budget(TreeInterpreter):
    """Evaluates any number of expressions, which share it."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._functions = Functions()
        self._limit, self._work_left = limit, limit * _WORK_PER_BYTE
        self._measured: dict[int, tuple[Any, int]] = {}

    def evaluate(self, tree: Any, value: Any) -> Any:
        try:
            return self.visit(tree, value)
        except BadExpression:
            raise
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:  # JMESPath's own are ValueErrors
            message = ascii(str(error))[1:-1]  # it may quote the whole value, and ends with what was expected
            short = message if len(message) < 200 else f"{message[:60]}…{message[-100:]}"
            raise BadExpression(f"cannot be evaluated: {short}") from None

    def require_room(self, size: int) -> None:
        if size > self._limit:
            raise Overgrown(f"would grow past the limit of {byte_size(self._limit)}")

    def size(self, value: Any) -> int:
        if isinstance(value, str):
            return len(value) + 2
        if not isinstance(value, list | dict):
            return 8
        if id(value) not in self._measured:
            self._spend(8 * len(value))
            parts = value if isinstance(value, list) else [*value, *value.values()]
            self._measured[id(value)] = value, 2 + len(parts) + sum(map(self.size, parts))
        return self._measured[id(value)][1]

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        self._spend(_WORK_PER_VISIT)
        result = super().visit(node, *args, **kwargs)
        if node["type"] not in _ONLY_PICK:
            self.require_room(self.size(result))
        return result

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        arguments = [self.visit(child, value) for child in node["children"]]
        self._spend(sum(map(self.size, arguments)))
        if node["value"] == "join" and isinstance(arguments[0], str) and isinstance(arguments[1], list):
            self.require_room(len(arguments[0]) * (len(arguments[1]) - 1))
        result = self._functions.call_function(node["value"], arguments)
        self._spend(self.size(result))
        return result

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise Overgrown("takes too much work")
