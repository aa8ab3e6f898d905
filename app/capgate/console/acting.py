"""What a button does is a job of the owner's, which the policy binds and the audit shows like any other."""

from typing import Any

from fastapi import Response

from capgate.console.pages.jobs import lead_to, run_once
from capgate.console.view import OwnerView, parse
from capgate.runtime.jobs.schemas import RunRequest
from capgate.runtime.jobs.states import Status


async def act(view: OwnerView, capability: str, given: dict[str, Any], *, then: str, notice: str) -> Response:
    """A job that has not simply succeeded shows its own page."""
    job = await run_once(view, capability, parse(RunRequest, {"input": given}))
    return view.redirect(then, notice) if job.status is Status.SUCCEEDED else lead_to(view, job)
