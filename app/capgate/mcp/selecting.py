"""`select`: JMESPath over a job's output. A short expression can ask for any amount of work, so parsers run it."""

import re
from typing import Any

from jmespath.visitor import TreeInterpreter

from capgate.content.expressions.faults import EVALUATION_ERRORS, NotJmesPath, in_brief
from capgate.content.expressions.syntax import tree_of
from capgate.mcp import cutting

_DEEPEST = 100
_ONE_PART = re.compile(rf"{cutting.PATH}(?:\[[0-9]*:[0-9]*\])?")


class BadSelection(Exception):
    """The expression does not suit this output."""


def check(expression: str) -> str:
    try:
        tree_of(expression)
    except NotJmesPath as fault:
        raise ValueError(f"{fault}. Write it like images[0].id or results[].{{t: title, u: url}}") from None
    return expression


def is_a_path(expression: str) -> bool:
    """Whether it only picks one part of the output, or a slice of that, and so is quick."""
    return _ONE_PART.fullmatch(expression) is not None


def evaluate(output: Any, expression: str) -> Any:
    return _Interpreter().visit(tree_of(expression), output)


def select(output: Any, expression: str) -> cutting.Cut:
    try:
        cut = cutting.cut(evaluate(output, expression), expression)
        if _depth(cut.shown) > _DEEPEST:
            raise ValueError("its result is nested too deeply")
    except EVALUATION_ERRORS as error:
        raise BadSelection(in_brief(error)) from None
    return cut


class _Interpreter(TreeInterpreter):
    """A slice also applies to a string and to an object's members, and keeps nulls: so one can name any rest."""

    def visit_slice(self, node: Any, value: Any) -> Any:
        part = slice(*node["children"])
        if isinstance(value, dict):
            return dict(list(value.items())[part])
        return value[part] if isinstance(value, str | list) else None

    def visit_projection(self, node: Any, value: Any) -> Any:
        left, right = node["children"]
        if (
            right["type"] == "identity"
            and left["type"] == "index_expression"
            and left["children"][-1]["type"] == "slice"
        ):
            return self.visit(left, value)
        return super().visit_projection(node, value)


def _depth(value: Any) -> int:
    if isinstance(value, dict | list):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0
