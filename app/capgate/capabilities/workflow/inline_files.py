"""Data URIs in a workflow. Marked as files, they become artifacts at admission, as in any job's input."""

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from capgate.capabilities.workflow.schemas import Workflow
from capgate.content.expressions import templates
from capgate.content.expressions.templates import Place
from capgate.infra.errors import NotFound, PolicyDenied
from capgate.runtime.artifacts import data_uri, service
from capgate.runtime.artifacts.inputs import FileInput, put_at
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord


async def mark(rt: Runtime, workflow: Workflow, files: Mapping[Place, str], resumed: JobRecord | None) -> None:
    """A file that the resumed run had in the same place keeps that artifact, so that its step is the same work."""
    if not (inline := {place: file for place, file in files.items() if data_uri.is_data_uri(file)}):
        return
    earlier = (resumed.input if resumed else None) or {}
    earlier_steps = {step["id"]: step.get("input") for step in earlier.get("steps", ())}

    async def mark_in(values: Any, before: Any, found: Mapping[Place, str]) -> None:
        had = dict(templates.strings(before))
        for place, text in [(place, text) for place, text in templates.strings(values) if found.get(place) == text]:
            put_at(values, place, had[place] if await _is_same(rt, resumed, had.get(place), text) else FileInput(text))

    for index, step in enumerate(workflow.steps):
        own = {place[3:]: file for place, file in inline.items() if place[1] == index}
        await mark_in(step.input, earlier_steps.get(step.id), own)
    uris = set(inline.values())
    passed_on = {place: text for place, text in templates.strings(workflow.inputs) if text in uris}
    await mark_in(workflow.inputs, earlier.get("inputs"), passed_on)


async def _is_same(rt: Runtime, run: JobRecord | None, artifact_id: str | None, file: str) -> bool:
    if run and artifact_id and artifact_id.startswith("art_"):
        with suppress(NotFound, PolicyDenied, ValueError):  # admission says what is wrong with a data URI
            content = (await asyncio.to_thread(data_uri.decode, file)).content
            return (await service.get(rt, run.tenant_id, artifact_id)).sha256 == hashlib.sha256(content).hexdigest()
    return False
