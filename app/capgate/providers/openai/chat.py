"""Chat completions, to describe files and to write answers. Most of the ways in which they fail come as a 200."""

import json
import re
from typing import Any

from pydantic import BaseModel

from capgate.providers.openai.calls import post
from capgate.providers.transfer import sent_as
from capgate.providers.wire import Account
from capgate.runtime.artifacts import data_uri
from capgate.runtime.catalog.provider import Finished, VendorFailed, VendorRefused, Work

_AUDIO_FORMATS = {"audio/wav": "wav", "audio/mpeg": "mp3"}
# Open models that reason leave their thoughts in the content, unless their server takes them out.
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)", re.DOTALL)


class _Part(BaseModel):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None

    @property
    def parts(self) -> list[_Part]:
        content = self.content if isinstance(self.content, list) else [_Part(text=self.content)]
        return [*content, _Part(refusal=self.refusal)]


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] | None


async def describe(account: Account, work: Work) -> Finished:
    settings = dict(work.request)
    content = [_part_for(uri, number) for number, uri in enumerate(settings.pop(sent_as(work, "sources")), 1)]
    if question := settings.pop(sent_as(work, "question"), None):
        content.append({"type": "text", "text": question})
    return await _complete(account, work, {**settings, "messages": [{"role": "user", "content": content}]})


async def write(account: Account, work: Work) -> Finished:
    settings = dict(work.request)
    system, prompt, schema = (settings.pop(name) for name in ("system", "prompt", "schema"))
    if plainer := settings.get("response_format"):  # for a server that cannot hold a model to a schema
        system += f"\n\nReply with only a JSON object that fits this JSON Schema:\n{json.dumps(schema)}"
        form: dict[str, Any] = {"type": plainer}
    else:
        form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": True}}
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    return await _complete(account, work, {**settings, "messages": messages, "response_format": form})


def _part_for(uri: str, number: int) -> dict[str, Any]:
    media_type, digits = data_uri.split(uri)
    if media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": uri}}
    if media_type == "application/pdf":
        return {"type": "file", "file": {"filename": f"source-{number}.pdf", "file_data": uri}}
    if format := _AUDIO_FORMATS.get(media_type):
        return {"type": "input_audio", "input_audio": {"data": digits, "format": format}}
    raise VendorFailed(f"its entry accepts {media_type}, which a chat completion cannot hold")


async def _complete(account: Account, work: Work, body: dict[str, Any]) -> Finished:
    answer = await post(account, work, "chat/completions", {**body, "model": work.model.upstream}, paid=False)
    choice = next(iter(answer.parse(_Completion).choices or ()), _Choice())
    parts = choice.message.parts if choice.message else []
    if refusal := next((part.refusal for part in parts if part.refusal), None):
        raise VendorRefused(answer.quote(refusal))
    if choice.finish_reason == "content_filter":
        raise VendorRefused("its content filter stopped the answer")
    if choice.finish_reason in ("length", "model_length"):
        raise VendorFailed("its answer was cut off by the token limit")
    if choice.finish_reason in ("error", "abort"):
        raise VendorFailed("it failed part of the way through its answer")
    text = _THOUGHTS.sub("", "".join(part.text or "" for part in parts if part.type == "text")).strip()
    if not text:
        raise VendorFailed("it reported success, but gave no text")
    return Finished(data={"text": text})
