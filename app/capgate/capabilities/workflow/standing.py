"""How a run's steps stand: their jobs, and the verdicts that the jobs alone do not show."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

from capgate.capabilities.workflow.schemas import Step, Workflow
from capgate.content.expressions.syntax import Expression
from capgate.infra import clock
from capgate.infra.errors import GatewayError
from capgate.infra.text import shorten
from capgate.runtime.jobs.children import Children
from capgate.runtime.jobs.family import Child
from capgate.runtime.jobs.run import Run
from capgate.runtime.jobs.schemas import JobError, Progress
from capgate.runtime.jobs.states import Status

_DOING = {Status.RUNNING: "running", Status.QUEUED: "running", Status.AWAITING_APPROVAL: "awaiting approval"}


class Standing:
    def __init__(self, run: Run, children: Children, workflow: Workflow, prefix: str) -> None:
        self.run, self.children, self.workflow, self._prefix = run, children, workflow, prefix
        self.steps = {step.id: step for step in workflow.steps}
        self.is_overdue = run.job.attempt.overdue
        self.has_failure = any(map(self._has_failed, workflow.steps))

    @property
    def has_stopped(self) -> bool:
        """No more steps start."""
        return self.is_overdue or (self.has_failure and self.workflow.on_failure != "continue")

    def label(self, step: Step) -> str:
        return self._prefix + step.id

    def child(self, step: Step) -> Child | None:
        return self.children.by_label.get(self.label(step))

    def with_status(self, *statuses: Status) -> list[Step]:
        return [step for step in self.workflow.steps if (child := self.child(step)) and child.status in statuses]

    def unfinished(self) -> list[Step]:
        return self.with_status(*_DOING)

    def not_started(self) -> list[Step]:
        return [step for step in self.workflow.steps if not self.child(step) and not self.verdict(self.label(step))]

    def have_passed(self, step_ids: Iterable[str]) -> bool:
        return all(self._has_passed(self.steps[step_id]) for step_id in step_ids)

    def is_judged(self, step: Step) -> bool:
        return step.check is None or self.label(step) in self.run.memo

    def judge(self, step: Step, objection: GatewayError | None) -> None:
        """Note that a step was refused, or what came of its check."""
        self.note(self.label(step), objection)
        self.has_failure |= objection is not None

    def note(self, label: str, objection: GatewayError | None) -> None:
        self.run.remember(
            **{label: objection and JobError.of(objection).model_dump() | {"at": clock.now().isoformat()}}
        )
        if objection:
            self.run.lease.note("job.step_failed", step=label, code=objection.code)

    def verdict(self, label: str) -> JobError | None:
        return JobError.model_validate(noted) if (noted := self.run.memo.get(label)) else None

    def first_failure(self) -> str | None:
        """Of the steps that failed, the one that did so first."""

        def failed_at(step: Step) -> datetime:
            child = self.child(step)
            return (child and child.finished_at) or datetime.fromisoformat(self.run.memo[self.label(step)]["at"])

        first = min(filter(self._has_failed, self.workflow.steps), key=failed_at, default=None)
        return first.id if first else None

    async def outputs(self, step_ids: Collection[str]) -> dict[str, Any]:
        found = await self.children.outputs([self._prefix + step_id for step_id in step_ids])
        return {step_id: found[self._prefix + step_id] for step_id in step_ids}

    async def outputs_for(self, expression: Expression) -> dict[str, Any]:
        """Those that an expression over `{inputs, steps}` can read."""
        named = [path[1:] for path in expression.names if path[:1] in ((), ("steps",))]
        wanted = (step for step in self.workflow.steps if () in named or (step.id,) in named)
        return await self.outputs([step.id for step in wanted if self.child(step)])

    def progress(self, *, held_back: bool) -> Progress:
        doing: dict[str, list[str]] = {}
        for step in self.workflow.steps:
            if (child := self.child(step)) and child.status in _DOING:
                doing.setdefault(_DOING[child.status], []).append(self.label(step))
        said = [f"{what}: {shorten(', '.join(labels), 120)}" for what, labels in doing.items()]
        message = "; ".join([*said, *(["waiting for the rate limit"] if held_back else [])])
        return Progress(message=message, done=sum(map(self._has_passed, self.workflow.steps)), total=len(self.steps))

    def _has_passed(self, step: Step) -> bool:
        child = self.child(step)
        succeeded = child is not None and child.status is Status.SUCCEEDED
        return succeeded and self.is_judged(step) and not self.run.memo.get(self.label(step))

    def _has_failed(self, step: Step) -> bool:
        child = self.child(step)
        ended_badly = child is not None and child.status in (Status.FAILED, Status.CANCELED)
        return ended_badly or bool(self.run.memo.get(self.label(step)))
