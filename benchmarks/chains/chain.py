"""The chain: draw a picture, edit it, enlarge it, animate it and speak over it. Each step has two vendors."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from tests.support import media
from tests.support.vendors import Vendors
from tests.support.vendors.script import Script
from tests.support.vendors.unreliable import UNANSWERED, Faults

FAL, REPLICATE = "studio", "forge"


@dataclass(frozen=True)
class Step:
    id: str
    capability: str
    fields: str
    """Of both its models."""

    def upstream(self, provider: str) -> str:
        return f"{provider}/{self.id}"


# The simulators tell what to make by these ids.
STEPS = [
    Step("draw", "image.generate", "prompt.to = 'prompt'"),
    Step("edit", "image.edit", "prompt.to = 'prompt', images = { to = 'image', send_as = 'one' }"),
    Step("upscale", "image.upscale", "image.to = 'image', factor.to = 'scale'"),
    Step(
        "video",
        "video.generate",
        "prompt.to = 'prompt', first_frame.to = 'image', seconds = { to = 'duration', default = 1 }",
    ),
    Step("speech", "audio.speak", "text.to = 'prompt'"),
]


def config(vendors: Vendors) -> str:
    models = (
        f"{{ name = '{provider}-{step.id}', capability = '{step.capability}', provider = '{provider}', "
        f"upstream = '{step.upstream(provider)}', credits = {credits}, fields = {{ {step.fields} }} }},\n"
        for step in STEPS
        for provider, credits in ((FAL, 10), (REPLICATE, 20))
    )
    return f"models = [\n{''.join(models)}{{ name = 'piper', enabled = false }}]\n{vendors.providers()}"


def workflow(prompt: str) -> dict[str, Any]:
    inputs = [
        {"prompt": prompt},
        {"prompt": prompt, "images": ["${{ steps.draw.images[0].id }}"]},
        {"image": "${{ steps.edit.images[0].id }}"},
        {"prompt": prompt, "first_frame": "${{ steps.upscale.images[0].id }}"},
        {"text": prompt},
    ]
    steps: list[dict[str, Any]] = [
        {"id": step.id, "capability": step.capability, "input": given}
        for step, given in zip(STEPS, inputs, strict=True)
    ]
    steps[-1]["after"] = ["video"]
    return {"steps": steps}


class Log:
    """One chain, as the simulators saw it."""

    def __init__(self, faults: Faults, number: int) -> None:
        self._script = faults.script(f"chain {number}")
        self.prompt: str = self._script.prompt
        _mark_pictures(self._script)

    @property
    def calls(self) -> int:
        return sum(map(len, self._script.seen.values()))

    @property
    def faults(self) -> Counter[tuple[str, str]]:
        return Counter(self._script.faults)

    @property
    def unanswered(self) -> int:
        return self.faults["submit", UNANSWERED]

    @property
    def steps_bought(self) -> int:
        return len({upstream.partition("/")[2] for upstream in self._script.accepted})

    @property
    def duplicates(self) -> int:
        """Submits that either vendor took for a step that one had already taken."""
        return len(self._script.accepted) - self.steps_bought


def _mark_pictures(script: Script) -> None:
    """An upscale has no prompt, so the simulators know its chain only by the picture that they gave out before."""
    answer = script.answer

    async def marking(vendor: str, stage: str, request: Any, usual: Any) -> Any:
        response = await answer(vendor, stage, request, usual)
        if response.content_type == "image/png":
            response.body = media.marked(response.body, script)
        return response

    script.answer = marking
