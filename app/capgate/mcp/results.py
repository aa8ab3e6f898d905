"""What the tools answer. Once a job exists, nothing that goes wrong in showing it may hide it: that becomes a note."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

import structlog
from mcp.types import CallToolResult, ImageContent, TextContent

from capgate.infra.errors import GatewayError, TooLarge
from capgate.infra.text import clean, shorten
from capgate.mcp import cutting, previews, runs, selecting
from capgate.mcp.arguments import USUAL_WAIT, View
from capgate.mcp.cutting import compact
from capgate.mcp.wording import reword, reword_error
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.schemas import Job
from capgate.runtime.jobs.states import Status

log = structlog.get_logger()


def text(words: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=words)])


def refusal(rt: Runtime, error: GatewayError) -> CallToolResult:
    reword_error(error, rt.settings.public_url)
    said = {"code": error.code, "detail": error.detail, "hint": error.hint, "retryable": error.retryable}
    if error.errors:
        said["fields"] = [each.field for each in error.errors]
    return _structured({"error": clean(said)}, [], is_error=True)


async def job(rt: Runtime, tenant_id: str, job: Job, view: View, answer_by: float) -> CallToolResult:
    whole = job.model_dump(mode="json", exclude={"input", "output"})
    showing = _Showing(rt, tenant_id, job, {name: value for name, value in whole.items() if value})
    if job.error:
        reworded = {part: reword(whole["error"][part], rt.settings.public_url) for part in ("detail", "hint")}
        showing.fields["error"] |= reworded
    if job.status is not Status.AWAITING_APPROVAL and not runs.has_a_waiting_step(job):
        showing.fields.pop("approval", None)  # a model would take it for one that is still wanted
    if not job.status.is_final:
        showing.say_how_to_go_on(view)
    if job.output is not None:
        await showing.add_output(view, answer_by - time.monotonic())
    if showing.notes:
        showing.fields["note"] = " ".join(showing.notes)
    return _structured(showing.fields, showing.images, is_error=job.status is Status.FAILED)


def _structured(value: dict[str, Any], images: list[ImageContent], *, is_error: bool) -> CallToolResult:
    return CallToolResult(
        content=[TextContent(text=compact(value)), *images], structured_content=value, is_error=is_error
    )


@dataclass
class _Showing:
    rt: Runtime
    tenant_id: str
    job: Job
    fields: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    images: list[ImageContent] = field(default_factory=list)

    def say_how_to_go_on(self, view: View) -> None:
        if self.job.status is Status.AWAITING_APPROVAL and (approval := self.job.approval):
            self.notes.append(f"A person must approve this at {approval.url}: tell your user.")
        elif runs.has_a_waiting_step(self.job) and (approval := self.job.approval):
            self.notes.append(
                f"A person must approve a step at {approval.url}: tell your user. The run then goes on by itself."
            )
        again = {"id": self.job.id, "wait": USUAL_WAIT} | view.model_dump(
            include={"select", "preview"}, exclude_defaults=True
        )
        self.notes.append(f"It has not ended. Do not run it again; call job {compact(again)}.")

    async def add_output(self, view: View, seconds: float) -> None:
        if view.select is None:
            await self._add_all(is_wanted=self.job.status is Status.SUCCEEDED)
        try:
            async with asyncio.timeout(seconds):
                if view.select is not None:
                    await self._add_selection(view.select)
                if view.preview:
                    await self._add_previews()
        except TimeoutError:
            self._give_up("no time was left for")
        except Exception:
            log.exception("showing a job met a fault of ours")
            self._give_up("a fault of ours stopped")

    async def _add_all(self, *, is_wanted: bool) -> None:
        if runs.is_a_run(self.rt, self.job) and self.job.output:
            room = cutting.ROOM if is_wanted else runs.ROOM_UNASKED
            self._show(await asyncio.to_thread(runs.cut, self.job.output, room))
        else:
            self._show(await asyncio.to_thread(cutting.cut, self.job.output))

    def _give_up(self, why: str) -> None:
        part = "preview" if "output" in self.fields else "select"
        self.notes.append(f"The job is done, but {why} {part}. Call job to try that again.")

    def _show(self, cut: cutting.Cut) -> None:
        self.fields["output"] = cut.shown
        if cut.rest:
            self.fields["rest"] = cut.rest
            first = compact({"id": self.job.id, "select": cut.rest[0]})
            self.notes.append(
                f"The output is cut. Each select in rest gives a part that is left out: call job {first}."
            )

    async def _add_selection(self, select: str) -> None:
        is_a_path = selecting.is_a_path(select)
        try:
            if is_a_path:  # so a pointer to the rest never waits for a parser
                cut = await asyncio.to_thread(selecting.select, self.job.output, select)
            else:
                cut = await self.rt.parsers.run(selecting.select, self.job.output, select)
        except selecting.BadSelection as error:
            trouble = f"select failed: {error}"
        except TooLarge:
            trouble = "select needs too much time or memory"
        else:
            self._show(cut)
            if _is_null(cut.shown):
                trouble = "select gave null"
            elif cut.shown == [] and not is_a_path:  # `results[].typo` would pass for a search that found nothing
                trouble = "select gave an empty list, as it also does for a field that no item has"
            else:
                return
        if runs.is_a_run(self.rt, self.job):
            self.notes.append(f"{trouble}. {runs.WHERE_TO_SELECT}")
            await self._add_all(is_wanted=False)  # a failed run has no result, and its steps say what it made
            return
        self.notes.append(
            f"{trouble}. It starts inside the output, which has {shorten(_outline(self.job.output), 600)}. "
            "Do not run it again; call job with this id and another select, or none."
        )

    async def _add_previews(self) -> None:
        found = list(previews.images_in(self.job.output))
        if runs.is_a_run(self.rt, self.job) and self.job.output:
            found += await runs.images_left_out(self.rt, self.tenant_id, self.job.output)
        images = {image["id"]: image for image in found}
        shown = compact(self.fields.get("output"))
        chosen = [image for id, image in images.items() if id in shown] or list(images.values())
        if not chosen:
            self.notes.append("The output has no image to preview.")
        if len(chosen) > previews.MOST:
            self.notes.append(
                f"Previews are of the first {previews.MOST} of {len(chosen)} images; select others to see them."
            )
        for image in chosen[: previews.MOST]:
            try:
                self.images.append(await previews.small_copy(self.rt, self.tenant_id, image))
            except GatewayError as error:
                self.notes.append(f"No preview of {image['id']}: {error.detail}")


def _is_null(value: Any) -> bool:
    """Also where it is made only of nulls, as `{a: typo, b: typo}` is."""
    if isinstance(value, dict | list) and value:
        return all(map(_is_null, value.values() if isinstance(value, dict) else value))
    return value is None


def _outline(value: Any) -> str:
    if isinstance(value, dict):
        members = ((name, _outline(member)) for name, member in value.items())
        return "{" + ", ".join(f"{name}: {inner}" if inner else name for name, inner in members) + "}"
    return f"[{_outline(value[0]) if value else ''}]" if isinstance(value, list) else ""
