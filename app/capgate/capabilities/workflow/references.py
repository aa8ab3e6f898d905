"""Faults in how a workflow's parts name each other: ids, expressions and the order that they imply."""

from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from capgate.capabilities.workflow.passwords import revealed
from capgate.capabilities.workflow.schemas import Step, Workflow
from capgate.content.expressions import templates
from capgate.content.expressions.faults import BadExpression
from capgate.content.expressions.syntax import Expression, parse
from capgate.infra.errors import FieldError
from capgate.infra.text import shorten, suggest

MOST_FAULTS = 100  # each costs a search for the nearest name


class References:
    def __init__(self, workflow: Workflow, *, knows_inputs: bool) -> None:
        self._workflow, self._knows_inputs = workflow, knows_inputs
        self._needs: dict[str, set[str]] = {step.id: set() for step in workflow.steps}

    def faults(self) -> list[FieldError]:
        return list(islice(self._all(), MOST_FAULTS))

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
            yield from self._in_bare(step.check, f"{place}.check", reads_the_run=False)
        yield from self._in_bare(self._workflow.output, "input.output", reads_the_run=True)
        try:
            TopologicalSorter(self._needs).prepare()
        except CycleError as cycle:
            yield FieldError("input.steps", f"these wait for each other: {' → '.join(cycle.args[1])}")

    def _in_input(self, step: Step, start: str) -> Iterator[FieldError]:
        try:
            for within, expression in templates.expressions(revealed(step.input)):
                place = ".".join(map(str, (start, *within)))
                if ("steps",) in expression.names:
                    yield FieldError(place, "reads all of `steps`. Name the step that it needs: steps.<id>")
                self._needs[step.id].update(path[1] for path in expression.names if path[:-1] == ("steps",))
                yield from self._in_names(expression, place)
        except templates.BadTemplate as fault:
            yield FieldError(".".join(map(str, (start, *fault.place))), str(fault))

    def _in_bare(self, text: str | None, place: str, *, reads_the_run: bool) -> Iterator[FieldError]:
        if not text:
            return
        try:
            expression = parse(text)
        except BadExpression as fault:
            is_wrapped = text.lstrip().startswith("${{")
            yield FieldError(place, "is bare JMESPath: leave out the ${{ }}" if is_wrapped else str(fault))
        else:
            if reads_the_run:
                yield from self._in_names(expression, place)

    def _in_names(self, expression: Expression, place: str) -> Iterator[FieldError]:
        for path in sorted(expression.names):
            match path:
                case ("steps", name):
                    yield from _unless_among(self._needs, "step", name, place)
                # With `||` or not_null(), an input may be left out on purpose.
                case ("inputs", name) if self._knows_inputs and expression.tree["type"] == "subexpression":
                    yield from _unless_among(self._workflow.inputs, "input", name, place)


def _unless_among(valid: Collection[str], kind: str, name: str, place: str) -> Iterator[FieldError]:
    if name not in valid:
        yield FieldError(place, f"there is no {kind} '{shorten(name)}'. {suggest(name, islice(valid, 1000))}")
