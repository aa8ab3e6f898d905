"""What a run says when it fails: which step, why, what is left standing, and how to go on."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from capgate.capabilities.workflow import passwords
from capgate.capabilities.workflow.schemas import StepNotUndone, StepResult
from capgate.content.expressions.evaluation import BadExpression, Overgrown, as_text
from capgate.content.expressions.templates import BadTemplate
from capgate.infra.errors import (
    CheckFailed,
    FieldError,
    GatewayError,
    InvalidInput,
    OutcomeUnknown,
    StepFailed,
    Timeout,
    TooLarge,
)
from capgate.infra.text import shorten
from capgate.runtime.artifacts.inputs import field_name
from capgate.runtime.jobs import stop
from capgate.runtime.jobs.record import JobRecord


def gave(value: Any) -> str:
    return "is an empty string" if value == "" else f"is {as_text(value)}"


def check_failed(check: str, how: str) -> CheckFailed:
    return CheckFailed(
        f"Its check, {shorten(check, 200)}, {how}.",
        hint="Read its output, and change its input, an earlier step or the check: the same input is not run again.",
    )


def bad_input(fault: BadTemplate) -> GatewayError:
    hint = "Correct the expression; the outputs that it read are in this run's output."
    said = f"its expression {fault.fault}" if any(passwords.is_secret(str(key)) for key in fault.place) else str(fault)
    if isinstance(fault.fault, Overgrown):
        return TooLarge(f"{field_name(fault.place)}: {said}", hint="Pass large content by its artifact id.")
    return InvalidInput.of(FieldError(field_name(fault.place), said), hint=hint)


def bad_output(run: JobRecord, fault: BadExpression) -> GatewayError:
    kind = TooLarge if isinstance(fault, Overgrown) else InvalidInput
    return kind(f"Every step succeeded, but `output` {fault}.", hint=f"Correct `output`. {_how_to_resume(run)}")


def of_run(
    run: JobRecord,
    steps: Mapping[str, StepResult],
    first: str | None,
    not_undone: Sequence[StepNotUndone] | None,
    cut_off: Collection[str],
) -> GatewayError:
    """`cut_off` are the steps that were stopped after their work had been sent."""
    left = f" Not undone: {', '.join(each.step for each in not_undone)}." if not_undone else ""
    resume = _how_to_resume(run) + _warning(steps, cut_off)
    cause = steps[first].error if first else None
    if run.attempt.overdue and cause is None:
        stopped = ", ".join(step_id for step_id, result in steps.items() if result.status == "canceled")
        detail = stop.why_late(run).detail + (f" It stopped {shorten(stopped, 200)}." if stopped else "")
        return Timeout(detail + left, hint=f"Give it longer. {resume}")
    if first is None or cause is None:
        return StepFailed(f"Step '{first}' was canceled.{left}", hint=resume, retryable=True)
    if cause.code == CheckFailed.code:
        return CheckFailed(f"Step '{first}' did not pass. {cause.detail}{left}", hint=f"{cause.hint} {resume}")
    how = "failed" if steps[first].job_id else "was refused"
    own_hint = "" if cause.code == OutcomeUnknown.code else f"{cause.hint} "
    detail = f"Step '{first}' {how} ({cause.code}): {cause.detail.rstrip('.')}.{left}"
    return StepFailed(detail, hint=own_hint + resume, retryable=cause.retryable)


def _how_to_resume(run: JobRecord) -> str:
    return f'To go on, send it again with "resume_from": "{run.id}" in its input; succeeded steps are not bought again.'


def _warning(steps: Mapping[str, StepResult], cut_off: Collection[str]) -> str:
    unknown = [
        name
        for name, each in steps.items()
        if name in cut_off or (each.error and each.error.code == OutcomeUnknown.code)
    ]
    if not unknown:
        return ""
    return f" The outcome of {', '.join(unknown)} is unknown: resuming sends that work again, so it may be done twice."
