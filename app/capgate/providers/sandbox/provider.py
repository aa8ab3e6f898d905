import asyncio
import secrets
import time

from capgate.providers.sandbox import pages
from capgate.providers.sandbox.clip import CLIPS, sample_clip
from capgate.runtime.artifacts import data_uri
from capgate.runtime.catalog.model import FieldMap, Model
from capgate.runtime.catalog.provider import Finished, Running, Work

NAME = "sandbox"
_RENDER_SECONDS = 1.5  # long enough to see a job run, and to cancel one

MODELS = (
    Model(name="sandbox-image", capability="image.generate", provider=NAME, credits=10),
    Model(
        name="sandbox-video",
        capability="video.generate",
        provider=NAME,
        credits=10,
        fields={
            "prompt": FieldMap(to="prompt"),
            "seconds": FieldMap(to="seconds", default=5),
            "aspect_ratio": FieldMap(to="aspect_ratio", default="16:9", values={ratio: ratio for ratio in CLIPS}),
            "first_frame": FieldMap(to="first_frame"),
            "last_frame": FieldMap(to="last_frame"),
        },
    ),
    Model(name="sandbox-search", capability="web.search", provider=NAME, credits=1),
)


class Sandbox:
    origin = None

    def __init__(self, public_url: str) -> None:
        self._public_url = public_url

    async def start(self, work: Work) -> Running | Finished:
        request = work.request
        match work.model.capability:
            case "image.generate":
                return Finished(
                    files=await asyncio.to_thread(
                        _pictures, request["prompt"], request["count"], request.get("aspect_ratio", "1:1")
                    )
                )
            case "video.generate":
                state = {
                    "seconds": request["seconds"],
                    "ratio": request["aspect_ratio"],
                    "ready_at": time.time() + _RENDER_SECONDS,
                }
                return Running(id=f"sample-{secrets.token_hex(6)}", state=state, stage="generating a sample")
        return Finished(data={"results": pages.results(request["query"], self._public_url)})

    async def poll(self, running: Running) -> Running | Finished:
        if time.time() < running.state["ready_at"]:
            return running
        clip = sample_clip(running.state["ratio"], running.state["seconds"])
        return Finished(files=[data_uri.encode("video/mp4", clip)])

    async def cancel(self, running: Running) -> None:
        """Nothing is at work, so there is nothing to stop."""


def _pictures(prompt: str, count: int, aspect_ratio: str) -> list[str]:
    from capgate.providers.sandbox.picture import sample_picture  # so that only `dev` loads Pillow

    return [data_uri.encode("image/png", sample_picture(prompt, aspect_ratio, number)) for number in range(count)]
