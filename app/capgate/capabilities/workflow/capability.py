from capgate.capabilities.workflow import checking, inline_files, report, resuming
from capgate.capabilities.workflow.conductor import Conductor
from capgate.capabilities.workflow.schemas import Workflow, WorkflowOutput
from capgate.infra.text import shorten
from capgate.runtime.catalog.capability import Capability, Effect, Failed
from capgate.runtime.catalog.feature import Feature
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.children import Children
from capgate.runtime.jobs.run import Run
from capgate.runtime.jobs.schemas import LONGEST_TIMEOUT
from capgate.runtime.tenants.schemas import Caller


async def _vet(rt: Runtime, caller: Caller, given: Workflow) -> Workflow:
    files = await checking.require_sound(rt, caller.tenant, given)
    resumed = await resuming.require_resumable(rt, caller, given.resume_from) if given.resume_from else None
    await inline_files.mark(rt, given, files, resumed)
    return given


async def _run(run: Run, given: Workflow) -> WorkflowOutput | Failed[WorkflowOutput]:
    return await Conductor(run, await Children.of(run), given).advance()


def _summarise(given: Workflow, pins: Pins) -> str:
    names = shorten(", ".join(dict.fromkeys(step.capability for step in given.steps)), 400)
    return f"Run a workflow of {len(given.steps)} step(s), each judged and charged for itself: {names}."


RUN: Capability[Workflow, WorkflowOutput] = Capability(
    name="workflow.run",
    summary="Run a chain of steps in one call, each using earlier outputs, with checks, undo on failure and resume.",
    effect=Effect.BY_STEP,
    long=True,
    unit=None,
    input=Workflow,
    output=WorkflowOutput,
    example={
        "steps": [
            {"id": "art", "capability": "image.generate", "input": {"prompt": "a red kite"}, "check": "images"},
            {
                "id": "keep",
                "capability": "drive.upload",
                "input": {"files": [{"path": "kite.png", "source": "${{ steps.art.images[0].id }}"}]},
            },
        ],
        "output": "steps.keep.files[0].path",
    },
    vet=_vet,
    run=_run,
    summarise=_summarise,
    salvage=report.salvage,
    time_limit=LONGEST_TIMEOUT,
)
FEATURE = Feature(capabilities=[RUN])
