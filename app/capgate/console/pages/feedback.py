from fastapi import APIRouter, Response

from capgate.capabilities.feedback.repository import FeedbackListInput, Feedbacks
from capgate.console.access import Owner, OwnerPage
from capgate.console.acting import act
from capgate.console.view import PREFIX

router = APIRouter(prefix=f"{PREFIX}/feedback", route_class=OwnerPage, include_in_schema=False)


@router.get("")
async def feedback_page(view: Owner) -> Response:
    asked = view.query(FeedbackListInput)
    async with view.rt.db.connect(view.tenant.id) as db:
        found = await Feedbacks(db).page(asked)
    return await view.page("owner/feedback.html", **dict(found), asked=asked)


@router.post("")
async def rate_job(view: Owner) -> Response:
    given = {name: view.form.get(name) or None for name in ("job_id", "rating", "note")}
    return await act(view, "feedback.send", given, then="/feedback", notice="Your feedback is kept.")
