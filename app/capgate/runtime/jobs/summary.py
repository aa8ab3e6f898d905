"""What a person reads before deciding: what will happen, what it costs, who asks, and why."""

import re

from pydantic import BaseModel

from capgate.infra.schema import Input
from capgate.infra.text import shorten
from capgate.runtime.audit.schemas import Actor
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.jobs.pinning import without_query
from capgate.runtime.jobs.record import JobRecord

MOST_FIELDS = 4


def of(capability: AnyCapability, job: JobRecord, given: Input, pins: Pins, *, run_total: int = 0) -> str:
    """`run_total` is the price that a step was judged at, which is why a rule asks about what is cheap by itself."""
    what = capability.summarise(given, pins) if capability.summarise else in_general(capability, given)
    brings = f", and brings its cost to {run_total:,} credits" if run_total > job.reserved else ""
    as_a_step = f" It is the step {_quoted(job.label, 80)} of a workflow{brings}." if job.label else ""
    return f"{_line(what, 800)}{as_a_step} {terms(job)}"


def terms(job: JobRecord) -> str:
    """All of a summary that follows what will happen."""
    credits = f"{job.reserved:,} credit{'' if job.reserved == 1 else 's'}"
    cost = f"It costs up to {credits}, on {job.model}." if job.reserved else "It costs nothing."
    key = "the owner key" if job.actor is Actor.OWNER else "the API key"
    who = f"Asked by {_quoted(job.agent, 80)}, with {key}." if job.agent else f"Asked with {key}."
    why = f"Goal: {_quoted(job.goal, 500)}" if job.goal and job.goal.strip() else "No goal was given."
    return f"{cost} {who} {why}"


def in_general(capability: AnyCapability, given: Input) -> str:
    """The start of the capability's own summary, and the first fields that were given."""
    return with_fields(re.split(r"[:.](?:\s|$)", capability.summary, maxsplit=1)[0], given)


def with_fields(action: str, given: Input) -> str:
    shown = [
        f"{named(name).replace('_', ' ')} {words}"
        for name, value in given
        if name in given.model_fields_set and (words := _in_words(value))
    ]
    more = ", and more" if len(shown) > MOST_FIELDS else ""
    return f"{action}: {', '.join(shown[:MOST_FIELDS])}{more}." if shown else f"{action}."


def _in_words(value: object) -> str | None:
    """None for what is not to be shown, such as a password."""
    match value:
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:g}" if isinstance(value, float) else str(value)
        case str():
            return _quoted(without_query(value), 160)
        case [str() as only]:
            return _in_words(only)
        case [str() | BaseModel(), *_]:
            return f"({len(value):,})"
    return None


def named(name: str) -> str:
    """A path that an agent chose. Unless it is one short word, it is quoted, and cut before it hides the rest."""
    return name if re.fullmatch(r"[\w./-]{1,200}", name, re.ASCII) else _quoted(name, 200)


def _quoted(text: str, length: int) -> str:
    """An agent's words cannot close the quotes, and so cannot pass for ours."""
    return "“" + re.sub("[“”]", '"', _line(text, length)) + "”"


def _line(text: str, length: int) -> str:
    # What does not print could hide words, or turn them round.
    visible = "".join(each if each.isprintable() else " " for each in shorten(text, 4 * length))
    return shorten(" ".join(visible.split()), length)
