"""The order of a workflow's steps. A reference orders two steps as `after` does."""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from capgate.capabilities.workflow.passwords import revealed
from capgate.capabilities.workflow.schemas import Step
from capgate.content.expressions import templates


def reads(step: Step) -> set[str]:
    """The steps whose output its input refers to."""
    paths = (path for _, expression in templates.expressions(revealed(step.input)) for path in expression.names)
    return {path[1] for path in paths if len(path) > 1 and path[0] == "steps"}


def needs(step: Step) -> set[str]:
    return reads(step) | set(step.after)


def layers(steps: Sequence[Step]) -> list[list[Step]]:
    """Each step in the first layer that has all it needs before it. Else `graphlib.CycleError`."""
    sorter, found = TopologicalSorter({step.id: needs(step) for step in steps}), []
    sorter.prepare()
    while ready := sorter.get_ready():
        found.append([step for step in steps if step.id in ready])
        sorter.done(*ready)
    return found
