"""The Interactions API: submit in the background, poll, cancel. Its statuses are an open set.

A model's fields map its words to `text` and `lyrics`, and its first frame to `image`. The rest is `response_format`.
"""

from typing import Any

from pydantic import BaseModel, Field

from capgate.providers.gemini import inline
from capgate.providers.gemini.api import Api, failure, is_refusal
from capgate.providers.queues import WAITING, WORKING, ask_again, doubt, still_running
from capgate.providers.wire import Answer
from capgate.runtime.artifacts import data_uri
from capgate.runtime.catalog.provider import Finished, Running, VendorError, VendorFailed, VendorRefused, Work

_MAKES = {"video.generate": "video", "music.generate": "audio"}
CAPABILITIES = tuple(_MAKES)
_STAGES = {"queued": WAITING, "in_progress": WORKING}
# Nothing more comes of these without a further turn, which would be a second purchase.
_ENDED = ("failed", "cancelled", "incomplete", "budget_exceeded", "requires_action", "requires_continuation")


class _Ticket(BaseModel):
    id: str = Field(pattern=r"^[\w=-][\w.=-]*$", max_length=1000)  # it goes into paths
    status: str = ""


class _Fault(BaseModel):
    code: str | int | None = None
    message: str | None = None


class _Content(BaseModel):
    type: str = ""
    text: str | None = None
    data: str | None = None
    uri: str | None = None
    mime_type: str | None = None
    sample_rate: int | None = Field(None, ge=0, le=10**6)
    channels: int | None = Field(None, ge=0)


class _Step(BaseModel):
    type: str = ""
    content: list[_Content] | None = None
    error: _Fault | None = None


class _Interaction(BaseModel):
    status: str
    steps: list[_Step] | None = None
    errors: list[_Fault] | None = None


def request_body(capability: str, upstream: str | None, request: dict[str, Any]) -> dict[str, Any]:
    kind, wanted = _MAKES[capability], dict(request)
    text = wanted.pop("text", "")
    if lyrics := wanted.pop("lyrics", None):
        text += f"\n\nLyrics:\n{lyrics}"
    given = [{"type": "text", "text": text}]
    body: dict[str, Any] = {"model": upstream, "input": [{"type": "user_input", "content": given}], "background": True}
    if image := wanted.pop("image", None):
        media_type, digits = data_uri.split(image)
        given.insert(0, {"type": "image", "mime_type": media_type, "data": digits})
        # Left to itself, the model may take the image for a reference.
        body["generation_config"] = {"video_config": {"task": "image_to_video"}}
    # A video at a link can be streamed to the store.
    return body | {"response_format": {"type": kind, **({"delivery": "uri"} if kind == "video" else {}), **wanted}}


async def start(api: Api, work: Work) -> Running:
    """Even work that is over already is left to `poll`, so that no later failure looks like a failed submit."""
    capability = work.model.capability
    answer = await api.submit("interactions", work, request_body(capability, work.model.upstream, work.request))
    ticket = answer.parse(_Ticket)
    return Running(id=ticket.id, state={"kind": _MAKES[capability]}, stage=_STAGES.get(ticket.status))


async def poll(api: Api, running: Running) -> Running | Finished:
    answer = await api.ask("GET", f"interactions/{running.id}", patience=None)  # it may hold the whole file
    kind = running.state["kind"]
    if answer.status in (404, 410):
        return doubt(running, "it has lost the request")
    if not answer.ok:
        refusal = failure(answer)
        raise refusal if isinstance(refusal, VendorRefused) else ask_again(refusal)

    interaction = answer.parse(_Interaction)
    going_on = still_running(running, _STAGES.get(interaction.status))
    if interaction.status not in ("completed", *_ENDED):
        return going_on
    outputs = [each for step in interaction.steps or () if step.type == "model_output" for each in step.content or ()]
    made = [each for each in outputs if each.type == kind and (each.data or each.uri)]
    if interaction.status != "completed" or not made:
        raise _verdict(answer, interaction, outputs, kind)
    file = await _file(api, made[-1])
    return Finished(files=[file]) if file else going_on


async def cancel(api: Api, running: Running) -> None:
    answer = await api.ask("POST", f"interactions/{running.id}/cancel")
    if not answer.ok and answer.status not in (400, 404, 409):  # over already, or gone
        raise ask_again(failure(answer))


async def _file(api: Api, made: _Content) -> str | None:
    """A link or a data URI. None while Gemini's store is not ready to serve it."""
    if made.data or not made.uri:
        digits, media_type = made.data or "", made.mime_type or ""
        return await inline.as_file(media_type, digits, rate=made.sample_rate, channels=made.channels)
    if not (name := api.own_file(made.uri)):
        return made.uri
    # Any other trouble with the file shows when it is downloaded.
    return None if (await api.ask("GET", name)).find("state") == "PROCESSING" else api.download_link(name)


def _verdict(answer: Answer, interaction: _Interaction, outputs: list[_Content], kind: str) -> VendorError:
    faults = [*(interaction.errors or ()), *(step.error for step in interaction.steps or () if step.error)]
    words = answer.quote(" ".join(filter(None, [*(f.message for f in faults), *(each.text for each in outputs)])))
    if any(is_refusal(f"{fault.code} {fault.message}") for fault in faults):
        return VendorRefused(words or "its filter withheld the result")
    ending = f"it gave no {kind}" if interaction.status == "completed" else f"the work ended as {interaction.status}"
    return VendorFailed(f"{ending}: {words}" if words else ending)
