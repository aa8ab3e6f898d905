"""What is particular to a workflow's run: how it is taught, and how its steps are shown."""

from typing import Any

from capgate.capabilities.workflow import RUN
from capgate.mcp import cutting, previews
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.family import Family
from capgate.runtime.jobs.schemas import Job

WORKFLOW = RUN.name
FORMAT = (
    "A step is {id, capability, input, after?, check?}. In its input, ${{ steps.ID.field }} is JMESPath over that "
    "step's output, and waits for it; other steps run side by side. check is JMESPath over the step's own output. "
    "output picks the result. on_failure is stop, continue or undo."
)
WHERE_TO_SELECT = (
    "In a run, select result or steps.ID.output. Where the workflow's own output left the latter out, "
    "call job with that step's job_id."
)
ROOM_UNASKED = 8_000
"""For outputs that come in the place of what was wanted, as after a failure. Resuming needs none of them."""


def is_a_run(rt: Runtime, job: Job) -> bool:
    """Whether its output is a workflow's, as that of a skill's run is too."""
    capability = rt.catalog.capabilities.get(job.capability)
    return capability is not None and capability.output is RUN.output


def has_a_waiting_step(job: Job) -> bool:
    """A run that was approved itself goes on showing its own approval."""
    return job.approval is not None and not job.status.is_final and job.id not in job.approval.url


def cut(output: dict[str, Any], room: int) -> cutting.Cut:
    """Only outputs and the result are cut, so every step keeps its job, state and error."""
    steps = output["steps"]
    large = {name: {"output": step["output"]} if "output" in step else {} for name, step in steps.items()}
    kept, rest = cutting.cut({"steps": large, "result": output["result"]}, room=room)
    shown = {name: _without_output(step) | kept["steps"].get(name, {}) for name, step in steps.items()}
    return cutting.Cut(output | kept | {"steps": shown}, rest)


async def images_left_out(rt: Runtime, tenant_id: str, output: dict[str, Any]) -> list[dict[str, Any]]:
    """Those of the steps whose outputs the run does not hold."""
    images: list[dict[str, Any]] = []
    async with rt.db.connect(tenant_id) as db:
        for step in output["steps"].values():
            if step["job_id"] and "output" not in step:
                images += previews.images_in(await Family(db).outputs([step["job_id"]]))
    return images


def _without_output(step: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in step.items() if name != "output"}
