"""Data URIs in a workflow. Marked as files, they become artifacts at admission, as in any job's input."""

import asyncio
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

from capgate.capabilities.workflow.schemas import Workflow
from capgate.content.expressions import templates
from capgate.content.expressions.templates import Place
from capgate.infra.errors import NotFound, PolicyDenied
from capgate.runtime.artifacts import data_uri, service
from capgate.runtime.artifacts.inputs import FileInput, put_at
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord

MOST_COMPARED = 200


async def mark(rt: Runtime, workflow: Workflow, files: Mapping[Place, str], resumed: JobRecord | None) -> None:
    """A file that the resumed run had too keeps that run's artifact, so that the steps that used it are the same."""
    if not (inline := {place: file for place, file in files.items() if data_uri.is_data_uri(file)}):
        return
    earlier = await _artifacts_in(rt, resumed) if resumed else {}
    marked = {
        file: earlier.get(await asyncio.to_thread(_digest, file) if earlier else "") or FileInput(file)
        for file in set(inline.values())
    }
    for index, step in enumerate(workflow.steps):
        for place, text in list(templates.strings(step.input)):
            if inline.get(("steps", index, "input", *place)) == text:
                put_at(step.input, place, marked[text])
    for place, text in list(templates.strings(workflow.inputs)):
        if text in marked:
            put_at(workflow.inputs, place, marked[text])


def _digest(file: str) -> str:
    try:
        return hashlib.sha256(data_uri.decode(file).content).hexdigest()
    except ValueError:
        return ""  # admission says what is wrong with it


async def _artifacts_in(rt: Runtime, run: JobRecord) -> dict[str, str]:
    """Their ids, by digest."""
    found: dict[str, str] = {}
    for artifact_id in islice(
        (text for _, text in templates.strings(run.input) if text.startswith("art_")), MOST_COMPARED
    ):
        with suppress(NotFound, PolicyDenied):
            found.setdefault((await service.get(rt, run.tenant_id, artifact_id)).sha256, artifact_id)
    return found
