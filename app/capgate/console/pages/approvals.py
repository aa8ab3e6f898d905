from collections.abc import Awaitable, Callable

import structlog
from fastapi import APIRouter, Response

from capgate.console import run_steps, showing
from capgate.console.access import Owner, OwnerPage
from capgate.console.job_rows import JobRows, RowQuery
from capgate.console.view import PREFIX, parse
from capgate.infra.errors import Conflict, GatewayError
from capgate.infra.schema import PageQuery
from capgate.runtime.catalog.intent import Preview
from capgate.runtime.jobs import approvals, service, summary
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.schemas import Decision
from capgate.runtime.jobs.states import Status
from capgate.runtime.limits.usage import usage_of

log = structlog.get_logger()
router = APIRouter(prefix=f"{PREFIX}/approvals", route_class=OwnerPage, include_in_schema=False)

_DECISIONS = ("job.approved", "job.denied")


@router.get("")
async def approvals_page(view: Owner) -> Response:
    async with view.rt.db.connect(view.tenant.id) as db:
        rows, next_cursor = await JobRows(db).page(view.query(RowQuery, status=Status.AWAITING_APPROVAL), "approval")
    return await view.page("owner/approvals.html", rows=rows, next_cursor=next_cursor)


@router.get("/{job_id}")
async def approval_page(view: Owner, job_id: str) -> Response:
    rt = view.rt
    record = await service.wait_for_end(rt, view.tenant.id, job_id, 0)
    job = showing.presented(rt, record)
    if job.approval is None:
        notice = "Each step of this run asks for itself." if record.is_parent else "This job needed no approval."
        return view.redirect(f"/jobs/{job.id}", notice)
    is_open = job.status is Status.AWAITING_APPROVAL
    preview, no_preview = await _preview(view, job_id) if is_open else (Preview(), None)
    events, _ = await service.history(rt, view.tenant.id, job_id, PageQuery())
    in_preview = {change.file.id for change in preview.changes if change.file}
    return await view.page(
        "owner/approval.html",
        job=job,
        run=await run_steps.of_job(rt, record),
        action=job.approval.summary.removesuffix(summary.terms(record)),  # the page sets those out by themselves
        is_open=is_open,
        decision=next((event for event in events.data if event.type in _DECISIONS), None),
        credits=(await usage_of(rt.db, view.tenant.id)).credits,
        preview=preview,
        no_preview=no_preview,
        given_files=[file for file in await showing.input_files(rt, record) if file.id not in in_preview],
    )


@router.post("/{job_id}/approve")
async def approve_job(view: Owner, job_id: str) -> Response:
    return await _decide(view, job_id, approvals.approve)


@router.post("/{job_id}/deny")
async def deny_job(view: Owner, job_id: str) -> Response:
    return await _decide(view, job_id, approvals.deny)


async def _decide(view: Owner, job_id: str, decide: Callable[..., Awaitable[JobRecord]]) -> Response:
    decision = parse(Decision, {name: view.form.get(name) for name in ("by", "reason")})
    try:
        await decide(view.rt, view.caller, job_id, decision)
    except Conflict:
        return view.redirect(f"/approvals/{job_id}", "This was already settled, and you have changed nothing.")
    return view.redirect(f"/approvals/{job_id}")


async def _preview(view: Owner, job_id: str) -> tuple[Preview, str | None]:
    """Or why there is none: a person can still decide without it."""
    try:
        return await approvals.preview(view.rt, view.tenant.id, job_id), None
    except GatewayError as error:
        return Preview(), error.detail
    except Exception:
        log.exception("a capability's preview met a fault")
        return Preview(), "It met a fault of its own."
