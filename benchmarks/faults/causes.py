"""Why a job did not succeed. Its error only says where to look: a cause must stand in a log that is not ours."""

from datetime import datetime

from benchmarks.faults import schedule
from benchmarks.faults.evidence import Books, Dealings, Evidence
from benchmarks.faults.orders import Json, mark_of
from benchmarks.faults.vendors import REFUSED
from tests.support.vendors.unreliable import UNANSWERED

SHORT_OF = {"budget_exceeded": "budgeted", "quota_exceeded": "rationed"}
"""A refusal, and the one tenant that has earned it."""
_NEVER_FINAL = ("status", "download")


def cause_of(job: Json, tenant: str, evidence: Evidence) -> str | None:
    books, dealings = evidence.books[tenant], evidence.dealings.get(mark_of(job) or "", Dealings())
    kinds = {kind for _, _, kind in dealings.faults}
    match job["error"]["code"] if job["error"] else job["status"]:
        case "content_refused" if REFUSED in kinds:
            return "a vendor refused the content"
        case "provider_unavailable" if _all_failed(dealings):
            return "every vendor that it could use failed"
        case "outcome_unknown" if UNANSWERED in kinds:
            return "a vendor's answer was lost"
        case "outcome_unknown" if _was_interrupted(job, books, evidence):
            return "its worker was killed or frozen during the submit"
        case "step_failed":
            return _cause_in_steps(job, tenant, books)
        case "canceled" if not dealings.accepted and _status_of(job["parent_id"], books) == "failed":
            return "its workflow failed before it began"
    return None


def _all_failed(dealings: Dealings) -> bool:
    failed = {vendor for vendor, stage, _ in dealings.faults if stage not in _NEVER_FINAL}
    return bool(failed) and failed == dealings.asked


def _was_interrupted(job: Json, books: Books, evidence: Evidence) -> bool:
    """Nothing else excuses it: a submit must survive a SIGTERM, and the loss of any service."""
    submits = [each for each in books.events if each["job_id"] == job["id"] and each["type"] == "job.submitting"]
    if not submits:
        return False
    began, ended = max(_seconds(each["created_at"]) for each in submits), _seconds(job["finished_at"])
    cutting = (schedule.KILL_WORKER, schedule.PAUSE_WORKER)
    return any(each.kind in cutting and began <= each.at <= ended for each in evidence.struck)


def _cause_in_steps(run: Json, tenant: str, books: Books) -> str | None:
    """A step that was admitted is a job, and needs a cause of its own."""
    failed = [step for step in run["output"]["steps"].values() if step["status"] == "failed"]
    refusals = [step["error"]["code"] for step in failed if step["job_id"] is None]
    if any(SHORT_OF.get(code) != tenant for code in refusals):
        return None
    if any(_status_of(step["job_id"], books) == "failed" for step in failed):
        return "one of its steps failed"
    return "a step met the budget or a quota" if refusals else None


def _status_of(job_id: str | None, books: Books) -> str | None:
    return next((job["status"] for job in books.jobs if job["id"] == job_id), None)


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()
