"""One turn of a run: see how its steps stand, judge those that have ended, and start those that are ready.

Nothing is kept between turns but the children themselves and a few verdicts in the parent's memo, so any process can
take the next turn, and a turn that is cut short is simply taken again.
"""

import asyncio
from typing import Any

from capgate.capabilities.workflow import failures, graph, report
from capgate.capabilities.workflow.passwords import revealed
from capgate.capabilities.workflow.resuming import Inheritance
from capgate.capabilities.workflow.rollback import roll_back
from capgate.capabilities.workflow.schemas import Step, Workflow, WorkflowOutput
from capgate.capabilities.workflow.standing import Standing
from capgate.content.expressions import templates
from capgate.content.expressions.evaluation import BadExpression, Budget, is_truthy
from capgate.content.expressions.syntax import parse
from capgate.infra.errors import CheckFailed, GatewayError, Unavailable
from capgate.runtime.catalog.capability import Failed
from capgate.runtime.jobs.children import Children, NotYet
from capgate.runtime.jobs.record import Phase
from capgate.runtime.jobs.run import Run
from capgate.runtime.jobs.states import Status


class Conductor:
    def __init__(self, run: Run, children: Children, workflow: Workflow, prefix: str = "") -> None:
        """A parent that runs several workflows gives each a `prefix` for its children's labels."""
        self._run, self._children, self._workflow = run, children, workflow
        self._standing = Standing(run, children, workflow, prefix)
        self._inheritance = Inheritance(run.rt, run.tenant_id, workflow.resume_from)
        self._limits = int(run.rt.settings.max_json_bytes), run.rt.settings.max_json_depth

    async def advance(self) -> WorkflowOutput | Failed[WorkflowOutput]:
        """It returns only once the run is over. Until then it ends the parent's step."""
        standing, held_back = self._standing, None
        try:
            while await self._judge_ended() | await self._start_ready():
                pass
        except NotYet as limit:
            held_back = limit.seconds
        if standing.has_stopped:
            await self._stop()
        if held_back is not None or standing.unfinished():
            await self._children.wait(standing.progress(held_back=held_back is not None), at_latest=held_back)
        return await self._conclude()

    async def _stop(self) -> None:
        # Before anything is canceled or undone for it: a refusal that a crash forgot might not come a second time.
        await self._run.lease.save()
        if unstarted := self._standing.with_status(Status.QUEUED, Status.AWAITING_APPROVAL):
            await self._children.call_off([self._standing.label(step) for step in unstarted])
            await self._judge_ended()  # one may have ended meanwhile

    async def _judge_ended(self) -> bool:
        standing = self._standing
        unjudged = [step for step in standing.with_status(Status.SUCCEEDED) if not standing.is_judged(step)]
        for step in unjudged:
            (output,) = (await standing.outputs([step.id])).values()
            standing.judge(step, await asyncio.to_thread(self._objection, step.check or "", output))
        return bool(unjudged)

    def _objection(self, check: str, output: Any) -> CheckFailed | None:
        try:
            value = Budget(*self._limits).evaluate(parse(check).tree, output)
        except BadExpression as fault:
            return failures.check_failed(check, str(fault))
        return None if is_truthy(value) else failures.check_failed(check, failures.gave(value))

    async def _start_ready(self) -> bool:
        """Answers whether a step was settled on the spot, so that more may follow from it."""
        standing, settled = self._standing, False
        for step in standing.not_started():
            if standing.has_stopped:
                break
            if standing.have_passed(step.after) and standing.have_passed(reads := graph.reads(step)):
                try:
                    settled |= await self._start(step, reads)
                except Unavailable:
                    raise
                except GatewayError as refusal:
                    standing.judge(step, refusal)
        return settled

    async def _start(self, step: Step, reads: set[str]) -> bool:
        known = {"inputs": revealed(self._workflow.inputs), "steps": await self._standing.outputs(reads)}
        try:
            given = await asyncio.to_thread(templates.render, revealed(step.input), known, *self._limits)
        except templates.BadTemplate as fault:
            raise failures.bad_input(fault) from None
        label, children = self._standing.label(step), self._children
        if self._workflow.resume_from:
            digest = children.digest(step.capability, step.model, given)
            if earlier := await self._inheritance.same_work(step.id, digest):
                await children.adopt(label, earlier)
                return True
        await children.admit(label, step.capability, given, step.model)
        return False

    async def _conclude(self) -> WorkflowOutput | Failed[WorkflowOutput]:
        standing, workflow = self._standing, self._workflow
        failed = standing.is_overdue or standing.has_failure
        result, bad_output = (None, None) if failed else await self._result()
        if not failed and bad_output is None:
            return WorkflowOutput(steps=await report.steps(standing, outputs=workflow.output is None), result=result)
        # A fault in `output` alone is no reason to take good work back.
        undone, not_undone = await roll_back(standing) if failed and workflow.on_failure == "undo" else (set(), None)
        steps = await report.steps(standing, outputs=True, undone=undone)
        error = bad_output or failures.of_run(
            self._run.job, steps, standing.first_failure(), not_undone, await self._cut_off()
        )
        return Failed(error, WorkflowOutput(steps=steps, not_undone=not_undone))

    async def _cut_off(self) -> list[str]:
        canceled = {step.id: self._standing.label(step) for step in self._standing.with_status(Status.CANCELED)}
        return [
            name
            for name, label in canceled.items()
            if (await self._children.record(label)).attempt.phase is not Phase.IDLE
        ]

    async def _result(self) -> tuple[Any, GatewayError | None]:
        if self._workflow.output is None:
            return None, None
        expression, budget = parse(self._workflow.output), Budget(*self._limits)
        known = {"inputs": report.masked(self._workflow.inputs), "steps": await self._standing.outputs_for(expression)}
        try:
            result = await asyncio.to_thread(budget.evaluate, expression.tree, known)
            budget.require_room(budget.size(result))
        except BadExpression as fault:
            return None, failures.bad_output(self._run.job, fault)
        return self._run.rt.links.disown(self._run.tenant_id, result), None
