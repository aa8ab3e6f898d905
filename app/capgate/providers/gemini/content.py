"""generateContent, which answers in the same call. A refusal is a 200, and so is an answer with nothing in it.

A model's fields map its words to `text` and its files to `media`. All else is `generationConfig`.
"""

import asyncio
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from capgate.providers.gemini import inline
from capgate.providers.gemini.api import Api, seconds_in
from capgate.providers.segments import Word, segments_of
from capgate.providers.wire import Answer
from capgate.runtime.artifacts import data_uri
from capgate.runtime.catalog.provider import Finished, VendorFailed, VendorRefused, Work

_MAKES = {"image.generate": "image", "image.edit": "image", "audio.speak": "audio"}
CAPABILITIES = (*_MAKES, "audio.transcribe", "media.describe", "web.answer")
_REFUSALS = (
    *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
)


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Blob(_Shape):
    mime_type: str = ""
    data: str = ""


class _Timed(_Shape):
    start_offset: str | None = None
    end_offset: str | None = None


class _Word(_Timed):
    word: str = ""


class _Transcription(_Timed):
    text: str = ""
    words: list[_Word] = []


class _Part(_Shape):
    text: str = ""
    thought: bool = False
    inline_data: _Blob | None = None
    audio_transcription: _Transcription | None = None


class _Content(_Shape):
    parts: list[_Part] = []


class _Candidate(_Shape):
    content: _Content = _Content()
    finish_reason: str = "STOP"
    finish_message: str = ""


class _Response(_Shape):
    candidates: list[_Candidate] = []


async def generate(api: Api, work: Work) -> Finished:
    capability, model = work.model.capability, (work.model.upstream or "").removeprefix("models/")
    answer = await api.submit(f"models/{model}:generateContent", work, request_body(capability, work.request))
    parts = await asyncio.to_thread(_parts, answer)  # an hour of speech is 10,000 words
    text = "".join(part.text for part in parts)
    if kind := _MAKES.get(capability):
        blobs = [blob for part in parts if (blob := part.inline_data) and blob.data]
        if not blobs and text.strip():
            raise VendorFailed(f"it gave no {kind}, and said: {answer.quote(text)}")
        return Finished(files=[await inline.as_file(blob.mime_type, blob.data) for blob in blobs])
    if capability == "audio.transcribe":
        heard = [part.audio_transcription for part in parts if part.audio_transcription]
        return Finished(data=await asyncio.to_thread(_transcript, text, heard))
    if not text.strip():
        raise VendorFailed("its answer was empty")
    return Finished(data={"text": text})


def request_body(capability: str, request: dict[str, Any]) -> dict[str, Any]:
    config, body = dict(request), {}
    if capability == "web.answer":
        body["systemInstruction"] = {"parts": [{"text": config.pop("system")}]}
        config["text"] = config.pop("prompt")
        config |= {"responseMimeType": "application/json", "responseJsonSchema": config.pop("schema")}

    files = config.pop("media", [])
    blobs = map(data_uri.split, [files] if isinstance(files, str) else files)
    parts: list[dict[str, Any]] = [{"inlineData": {"mimeType": type_, "data": digits}} for type_, digits in blobs]
    if "text" in config:
        parts.append({"text": config.pop("text")})

    if capability in _MAKES:
        config["responseModalities"] = [_MAKES[capability].upper()]
    if capability == "audio.transcribe":
        config["audioTranscriptionConfig"] = {"wordTimestamp": True, **config.get("audioTranscriptionConfig", {})}
    return body | {"contents": [{"role": "user", "parts": parts}]} | ({"generationConfig": config} if config else {})


def _parts(answer: Answer) -> list[_Part]:
    """Those of a whole answer, without the model's thoughts, among which are drafts of an image."""
    if reason := answer.find("promptFeedback", "blockReason"):
        raise VendorRefused(f"it blocked the prompt ({answer.quote(reason)})")
    if not (candidates := answer.parse(_Response).candidates):
        raise VendorFailed("its answer was empty")
    candidate = candidates[0]
    why = answer.quote(f"{candidate.finish_reason} {candidate.finish_message}")
    if candidate.finish_reason in _REFUSALS:
        raise VendorRefused(f"it withheld its answer ({why})")
    if candidate.finish_reason == "MAX_TOKENS":
        raise VendorFailed("its answer was cut off by the token limit")
    if candidate.finish_reason != "STOP":
        raise VendorFailed(f"it stopped early ({why})")
    return [part for part in candidate.content.parts if not part.thought]


def _transcript(text: str, heard: list[_Transcription]) -> dict[str, Any]:
    """A recording in which nothing is said has an empty one."""
    said = text.strip() or " ".join(filter(None, map(_said, heard)))
    return {"text": said, "segments": segments_of(word for each in heard for word in _timed(each))}


def _said(heard: _Transcription) -> str:
    return heard.text.strip() or " ".join(each.word for each in heard.words)


def _timed(heard: _Transcription) -> list[Word]:
    """Its words, or else the whole as one. Words come without the spaces between them, which Chinese does not have."""
    gap = "" if len(heard.words) > 1 and " " not in _said(heard) else " "
    pieces: list[tuple[str, _Timed]] = [(each.word, each) for each in heard.words] or [(heard.text, heard)]
    return [
        Word(text=text.strip() + gap, start=seconds_in(at.start_offset), end=seconds_in(at.end_offset))
        for text, at in pieces
    ]
