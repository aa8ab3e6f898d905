"""fal's queue: submit, poll the status, fetch the result.

fal has no failed status. A failure is `COMPLETED` too, and shows only when the result is fetched.
"""

from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field
from yarl import URL

from capgate.infra.http import same_origin
from capgate.providers import queues
from capgate.providers.results import Reader
from capgate.providers.wire import Account, Answer, exchange, field_faults, out_of_credit
from capgate.runtime.catalog.provider import (
    Finished,
    Running,
    VendorBusy,
    VendorError,
    VendorRefused,
    Work,
)

_STAGES = {"IN_QUEUE": queues.WAITING, "IN_PROGRESS": queues.WORKING}
_SUFFIXES = {"status_url": "/status", "response_url": "", "cancel_url": "/cancel"}


class _Ticket(BaseModel):
    request_id: str = Field(min_length=1, max_length=200)


class _Status(BaseModel):
    status: str
    error: Any = None


class Fal:
    CAPABILITIES = (
        "image.generate",
        "image.edit",
        "image.upscale",
        "video.generate",
        "audio.speak",
        "music.generate",
        "audio.transcribe",
    )
    ANY_MODEL = queues.ModelIds(r"/?\w[\w.-]*(?:/\w[\w.-]*)+/?", "the model's id, such as fal-ai/flux/schnell")

    def __init__(self, account: Account) -> None:
        self._account = account
        self.origin = account.base_url

    async def start(self, work: Work) -> Running:
        upstream = (work.model.upstream or "").strip("/")
        answer = await self._call("POST", self.origin / upstream, work)
        if not answer.ok:
            raise _failure(answer)
        request_id = answer.parse(_Ticket).request_id
        # Requests live under the first two parts of a model's id.
        usual = f"{self.origin.joinpath(*upstream.split('/')[:2])}/requests/{quote(request_id, safe='')}"
        urls = {name: self._if_ours(answer.find(name)) or usual + suffix for name, suffix in _SUFFIXES.items()}
        state = {**urls, "reader": Reader.of(work.model).model_dump(exclude_none=True)}
        return Running(id=request_id, state=state, stage=queues.WAITING)

    async def poll(self, running: Running) -> Running | Finished:
        answer = await self._call("GET", self._url(running, "status_url"))
        if answer.status in (404, 410):
            return queues.doubt(running, "it has lost the request")
        if not answer.ok:
            raise queues.ask_again(_failure(answer))
        status = answer.parse(_Status)
        if status.status != "COMPLETED":
            return queues.still_running(running, _STAGES.get(status.status))

        answer = await self._call("GET", self._url(running, "response_url"))
        if answer.status == 200:
            if answer.json is None:
                return queues.doubt(running, "it answered 200 with a body that we do not understand")
            return _finished(answer, Reader.model_validate(running.state["reader"]))
        if answer.status in (400, 422):
            raise _failure(answer)
        if status.error or answer.status in (404, 410, 500):
            said = answer.quote(status.error or _words(answer))
            return queues.doubt(running, f"the work failed ({answer.status}): {said}")
        raise queues.ask_again(_failure(answer))

    async def cancel(self, running: Running) -> None:
        answer = await self._call("PUT", self._url(running, "cancel_url"))
        if not answer.ok and answer.status not in (400, 404):  # already completed, or already gone
            raise queues.ask_again(_failure(answer))

    async def _call(self, method: str, url: URL, work: Work | None = None) -> Answer:
        key = self._account.key
        headers = {"Authorization": key and f"Key {key}", "traceparent": work.traceparent if work else None}
        return await exchange(self._account, method, url, headers=headers, body=work and work.request, paid=bool(work))

    def _url(self, running: Running, name: str) -> URL:
        # Checked again, because base_url and its key may have changed since the submit.
        if not self._if_ours(running.state[name]):
            raise VendorBusy("the provider's base_url has changed since it took the work")
        return URL(running.state[name])

    def _if_ours(self, link: object) -> str | None:
        """The key goes to the configured host only, whatever an answer says."""
        try:
            return (
                link if isinstance(link, str) and same_origin(URL(link), self.origin) and not URL(link).user else None
            )
        except ValueError:
            return None


def _finished(answer: Answer, reader: Reader) -> Finished:
    finished = reader.read(answer.json)
    # FLUX does not refuse: it flags the image and blacks it out.
    flags = answer.find("has_nsfw_concepts")
    flagged = {index for index, flag in enumerate(flags) if flag} if isinstance(flags, list) else set()
    usable = [url for index, url in enumerate(finished.files) if index not in flagged]
    if finished.files and not usable:
        raise VendorRefused("its safety checker flagged the image")
    return Finished(files=usable, data=finished.data)


def _faults(answer: Answer) -> list[dict[str, Any]]:
    """A model's errors are a list; the platform's are a string."""
    detail = answer.find("detail")
    return [fault for fault in detail if isinstance(fault, dict)] if isinstance(detail, list) else []


def _words(answer: Answer) -> str:
    detail = answer.find("detail")
    return detail if isinstance(detail, str) else field_faults(detail)


def _failure(answer: Answer) -> VendorError:
    words = _words(answer)
    kinds = [
        answer.find("error_type"),
        answer.headers.get("X-Fal-Error-Type"),
        *(f.get("type") for f in _faults(answer)),
    ]
    if "content_policy_violation" in kinds:
        return VendorRefused(answer.quote(words))
    if answer.status == 403 and "balance" in words.lower():
        return out_of_credit()
    return answer.failure(words, wait=queues.wait_asked(answer, words))
