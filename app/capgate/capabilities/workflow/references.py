"""Faults in how a workflow's parts name each other: ids, expressions and the order that they imply."""

import re
from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from capgate.capabilities.workflow.passwords import revealed
from capgate.capabilities.workflow.schemas import Step, Workflow
from capgate.content.expressions import templates
from capgate.content.expressions.faults import BadExpression
from capgate.content.expressions.shapes import misreadings
from capgate.content.expressions.syntax import Expression, parse
from capgate.content.json_schemas import Schema
from capgate.infra.errors import FieldError
from capgate.infra.text import shorten, suggest

MOST_FAULTS = 100  # each costs a search for the nearest name
_MAY_BE_ABSENT = re.compile(r"\|\||not_null")


class References:
    def __init__(self, workflow: Workflow, outputs: Mapping[str, Schema], *, knows_inputs: bool) -> None:
        """`outputs` has the plain schema of each step's output, where its capability is known."""
        self._workflow, self._knows_inputs = workflow, knows_inputs
        self._needs: dict[str, set[str]] = {step.id: set() for step in workflow.steps}
        self._outputs = {step.id: outputs.get(step.id, {}) for step in workflow.steps}
        self._whole: Schema = {"properties": {"inputs": {}, "steps": {"properties": self._outputs}}}

    def faults(self) -> list[FieldError]:
        return list(islice(self._all(), MOST_FAULTS))

    def in_verdict(self, text: str | None, place: str) -> Iterator[FieldError]:
        """For bare JMESPath over `{inputs, steps}`."""
        return self._in_bare(text, place, self._whole)

    def _all(self) -> Iterator[FieldError]:
        first: dict[str, int] = {}
        for index, step in enumerate(self._workflow.steps):
            place = f"input.steps.{index}"
            if first.setdefault(step.id, index) != index:
                yield FieldError(f"{place}.id", f"'{step.id}' is already the id of step {first[step.id]}")
            for position, name in enumerate(step.after):
                yield from _unless_among(self._needs, "step", name, f"{place}.after.{position}")
            self._needs[step.id].update(step.after)
            yield from self._in_input(step, f"{place}.input")
            yield from self._in_bare(step.check, f"{place}.check", self._outputs[step.id])
        yield from self.in_verdict(self._workflow.output, "input.output")
        try:
            TopologicalSorter(self._needs).prepare()
        except CycleError as cycle:
            yield FieldError("input.steps", f"these wait for each other: {' → '.join(cycle.args[1])}")

    def _in_input(self, step: Step, start: str) -> Iterator[FieldError]:
        for within, expression in templates.readings(revealed(step.input)):
            place = ".".join(map(str, (start, *within)))
            if isinstance(expression, templates.BadTemplate):
                yield FieldError(place, f"{expression}{self._how_to_quote(str(expression))}")
                continue
            if not expression.names.isdisjoint({(), ("steps",)}):
                yield FieldError(place, "reads all of `steps`. Name the step that it needs: steps.<id>")
            self._needs[step.id].update(path[1] for path in expression.names if path[:-1] == ("steps",))
            yield from self._in_names(expression, place, self._whole)

    def _in_bare(self, text: str | None, place: str, schema: Schema) -> Iterator[FieldError]:
        if text is None:
            return
        try:
            yield from self._in_names(parse(text), place, schema)
        except BadExpression as fault:
            is_wrapped = text.lstrip().startswith("${{")
            said = "is bare JMESPath: leave out the ${{ }}" if is_wrapped else f"{fault}{self._how_to_quote(text)}"
            yield FieldError(place, said)

    def _in_names(self, expression: Expression, place: str, schema: Schema) -> Iterator[FieldError]:
        for fault in misreadings(expression, schema):
            yield FieldError(place, f"{shorten(expression.text.strip())} {fault}")
        if schema is self._whole and self._knows_inputs and not _MAY_BE_ABSENT.search(expression.text):
            for path in sorted(path for path in expression.names if path[:-1] == ("inputs",)):
                yield from _unless_among(self._workflow.inputs, "input", path[1], place)

    def _how_to_quote(self, text: str) -> str:
        odd = next((name for name in self._needs if not name.isidentifier() and f"steps.{name}" in text), None)
        return f'. An id like this needs quotes: steps."{odd}"' if odd else ""


def _unless_among(valid: Collection[str], kind: str, name: str, place: str) -> Iterator[FieldError]:
    if name not in valid:
        yield FieldError(place, f"there is no {kind} '{shorten(name)}'. {suggest(name, islice(valid, 1000))}")
