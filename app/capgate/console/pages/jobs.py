from fastapi import APIRouter, Response

from capgate.console import run_steps, showing
from capgate.console.access import Owner, OwnerPage
from capgate.console.acting import lead_to, run_once
from capgate.console.job_rows import JobRows, RowQuery
from capgate.console.view import PREFIX, parse
from capgate.infra.errors import Conflict
from capgate.infra.schema import PageQuery
from capgate.runtime.jobs import inverses, service, stop
from capgate.runtime.jobs.schemas import RunRequest
from capgate.runtime.jobs.states import Status

router = APIRouter(prefix=f"{PREFIX}/jobs", route_class=OwnerPage, include_in_schema=False)

_EVENTS_SHOWN = 200
_PATIENCE = 10


@router.get("")
async def jobs_page(view: Owner) -> Response:
    asked = view.query(RowQuery)
    async with view.rt.db.connect(view.tenant.id) as db:
        rows, next_cursor = await JobRows(db).page(asked)
    names = sorted({*view.rt.catalog.capabilities, *filter(None, [asked.capability])})
    return await view.page(
        "owner/jobs.html", rows=rows, next_cursor=next_cursor, asked=asked, statuses=list(Status), capabilities=names
    )


@router.get("/{job_id}")
async def job_page(view: Owner, job_id: str) -> Response:
    rt = view.rt
    record = await service.wait_for_end(rt, view.tenant.id, job_id, 0)
    events, _ = await service.history(rt, view.tenant.id, job_id, view.query(PageQuery, limit=_EVENTS_SHOWN))
    job = showing.presented(rt, record)
    run = await run_steps.of_job(rt, record)
    # Each step shows what it made.
    files, links = showing.files_and_links((job.output or {}).get("result") if run else job.output)
    return await view.page(
        "owner/job.html",
        job=job,
        run=run,
        took=job.started_at and job.finished_at and showing.span(job.finished_at - job.started_at),
        files=files,
        links=links,
        given_files=await showing.input_files(rt, record),
        timeline=showing.timeline(events.data),
        next_cursor=events.next_cursor,
        undone_by=next((event.data["by"] for event in events.data if event.type == inverses.UNDONE), None),
    )


@router.post("/{job_id}/cancel")
async def cancel_job(view: Owner, job_id: str) -> Response:
    job = await stop.cancel(view.rt, view.caller, job_id)
    notice = "The job is canceled." if job.status is Status.CANCELED else "The job had already ended."
    return view.redirect(f"/jobs/{job.id}", notice)


@router.post("/{job_id}/undo")
async def undo_job(view: Owner, job_id: str) -> Response:
    try:
        job = await run_once(view, "job.undo", parse(RunRequest, {"input": {"job_id": job_id}, "wait": _PATIENCE}))
    except Conflict as refusal:  # the page was out of date
        return view.redirect(f"/jobs/{job_id}", refusal.detail)
    if job.status is Status.SUCCEEDED and not (job.output or {}).get("not_undone"):
        return view.redirect(f"/jobs/{job_id}", "The job is undone.")
    return lead_to(view, job)
