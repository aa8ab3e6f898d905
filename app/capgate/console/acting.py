"""What a button does is a job of the owner's, which the policy binds and the audit shows like any other."""

from typing import Any

from fastapi import Response

from capgate.console.view import OwnerView, parse
from capgate.runtime.jobs import service
from capgate.runtime.jobs.schemas import Job, RunRequest
from capgate.runtime.jobs.states import Status


async def act(view: OwnerView, capability: str, given: dict[str, Any], *, then: str, notice: str) -> Response:
    """A job that has not simply succeeded shows its own page."""
    job = await run_once(view, capability, parse(RunRequest, {"input": given}))
    return view.redirect(then, notice) if job.status is Status.SUCCEEDED else lead_to(view, job)


async def act_and_show(view: OwnerView, capability: str, given: dict[str, Any]) -> Response:
    """The job's page follows, however it went."""
    job = await service.run(view.rt, view.caller, capability, RunRequest(input=given), None)
    return view.redirect(f"/jobs/{job.id}")


async def run_once(view: OwnerView, capability: str, request: RunRequest) -> Job:
    """A form that has the field `once` runs one job, however often it is sent."""
    once = view.form.get("once", "")[:64]
    return await service.run(view.rt, view.caller, capability, request, f"console-{once}" if once else None)


def lead_to(view: OwnerView, job: Job) -> Response:
    if job.status is Status.AWAITING_APPROVAL:
        return view.redirect(f"/approvals/{job.id}", "The policy binds your own jobs too: this one needs approval.")
    return view.redirect(f"/jobs/{job.id}")
