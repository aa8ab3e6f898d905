"""Reads the result of a model at fal or Replicate, where each model has a shape of its own."""

import math
import re
from typing import Any

import jmespath
from pydantic import BaseModel, Field

from capgate.runtime.catalog.model import Model, ResultMap
from capgate.runtime.catalog.provider import Finished, VendorFailed

_MAKES = {
    "image.generate": "image",
    "image.edit": "image",
    "image.upscale": "image",
    "video.generate": "video",
    "audio.speak": "audio",
    "music.generate": "audio",
}
_LINK = re.compile(r"https?://|data:", re.IGNORECASE)


def parts_read(capability: str) -> tuple[str, ...]:
    """The keys of a model's `result` that have a meaning for it."""
    return {"audio.transcribe": ("text", "segments"), "media.describe": ("text",)}.get(capability, ("files",))


class Reader(BaseModel):
    """Stored with the running work, so that a result is read as its model stood at the submit."""

    capability: str
    places: ResultMap = Field(default_factory=ResultMap)

    @classmethod
    def of(cls, model: Model) -> "Reader":
        return cls(capability=model.capability, places=model.result or ResultMap())

    def read(self, result: Any) -> Finished:
        if self.capability == "audio.transcribe":
            return Finished(data={"text": self._text(result), "segments": self._segments(result)})
        if self.capability == "media.describe":
            if not (text := self._text(result)):
                raise VendorFailed("its answer was empty")
            return Finished(data={"text": text})
        return Finished(files=self._files(result))

    def _files(self, result: Any) -> list[str]:
        if self.places.files:
            if not (links := _links(_search(self.places.files, result))):
                raise _nothing_at("files")
            return links
        if not isinstance(result, dict) or "url" in result:
            return _links(result)
        # By kind, so that a video's poster is not taken for the video.
        names = [_MAKES[self.capability] + ending for ending in ("s", "", "_file", "_urls", "_url")]
        if usual := [_links(result[name]) for name in (*names, "output") if name in result]:
            return next(filter(None, usual), [])
        candidates = list(filter(None, map(_links, result.values())))
        if len(candidates) > 1:
            raise VendorFailed("its result has several files, and the model's entry has no result.files to say which")
        return candidates[0] if candidates else []

    def _text(self, result: Any) -> str:
        usual = "not_null(text, transcription, transcript, caption, output, @)"
        text = _search(self.places.text or usual, result)
        if isinstance(text, list) and all(isinstance(fragment, str) for fragment in text):
            text = "".join(text)
        if not isinstance(text, str):
            raise _nothing_at("text")
        return text.strip()

    def _segments(self, result: Any) -> list[dict[str, Any]]:
        given = _search(self.places.segments or "not_null(segments, chunks)", result) or []
        if not isinstance(given, list) or not all(isinstance(each, dict) and "text" in each for each in given):
            raise _nothing_at("segments")
        segments, end = [], 0.0
        for each in given:
            match each:
                case {"timestamp": [first, last]} | {"start": first, "end": last}:
                    # Whisper gives no time where speech runs over the edge of a window.
                    start = _seconds(first, end)
                    end = max(start, _seconds(last, start))
                case _:
                    raise _nothing_at("segments")
            if text := str(each["text"] or "").strip():
                segments.append({"start": start, "end": end, "text": text})
        return segments


def _search(expression: str, result: Any) -> Any:
    try:
        return jmespath.search(expression, result)
    except (ValueError, TypeError, ArithmeticError):  # JMESPath's own are ValueErrors, and quote the result
        raise VendorFailed("its result does not suit the `result` in the model's entry") from None


def _links(value: Any) -> list[str]:
    """A file is a link or a data URI, or an object with one as its `url`."""
    files = value if isinstance(value, list) else [value]
    urls = (file.get("url") if isinstance(file, dict) else file for file in files)
    return [url for url in urls if isinstance(url, str) and _LINK.match(url)]


def _seconds(value: Any, missing: float) -> float:
    try:
        seconds = missing if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        raise _nothing_at("segments") from None
    return seconds if math.isfinite(seconds) else missing


def _nothing_at(part: str) -> VendorFailed:
    return VendorFailed(f"its result has no {part} where expected; result.{part} in the model's entry says where")
