"""Memories out of a tenant and into another, as JSON Lines."""

import asyncio
from collections.abc import AsyncIterator

from pydantic import ConfigDict, ValidationError

from capgate.capabilities.memory.repository import Memories, write
from capgate.capabilities.memory.schemas import Memory, MemoryText, Moment, Tags, is_an_id
from capgate.capabilities.memory.undoing import MemoryInverse, undo
from capgate.content import saved_text
from capgate.infra import clock
from capgate.infra.errors import FieldError, InvalidInput, TooLarge
from capgate.infra.ids import new_id
from capgate.infra.schema import MOST_FAULTS_REPORTED, Input, Output, field_errors
from capgate.infra.text import is_storable
from capgate.runtime.artifacts import inputs
from capgate.runtime.artifacts.schemas import Artifact
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant

_PAGE = 500
_LARGEST_LINE = 45_000  # a memory at its longest, in UTF-8, with its other fields


class MemoryExportInput(Input):
    pass


class MemoryExportOutput(Output):
    artifact: Artifact
    """JSON Lines, one memory a line."""


class MemoryImportInput(Input):
    source: inputs.File
    """JSON Lines, as `memory.export` makes: an artifact id, `drive:/path`, an http(s) URL or a data URI."""


class MemoryImportOutput(Output):
    count: int
    """How many were added."""
    skipped: int
    """How many were there already, or had expired."""


class Line(Input):
    """Who wrote a memory is not taken on a file's word: the import is its writer here."""

    model_config = ConfigDict(extra="ignore")

    text: MemoryText
    id: str | None = None
    tags: Tags | None = None
    expires_at: Moment | None = None


def lines_in(content: bytes, most: int) -> list[Line]:
    try:
        texts = saved_text.tidied(saved_text.decoded(content)).split("\n")
    except ValueError as error:
        raise InvalidInput.of(FieldError("input.source", str(error))) from None
    numbered = [(number, text) for number, text in enumerate(texts, start=1) if text.strip()]
    if len(numbered) > most:
        raise TooLarge(f"The file has {len(numbered):,} memories, and a tenant can keep {most:,}.")
    lines, faults = [], []
    for number, text in numbered:
        if isinstance(read := _line_or_faults(text), Line):
            lines.append(read)
        else:
            faults += [FieldError("input.source", f"line {number}: {why}") for why in read]
        if len(faults) >= MOST_FAULTS_REPORTED:
            break
    if faults:
        raise InvalidInput.of(*faults, hint="Nothing was imported. Correct these lines, and import the file again.")
    return lines


def _line_or_faults(text: str) -> Line | list[str]:
    try:
        line = Line.model_validate_json(text.removeprefix("\ufeff"))  # files get joined, marks and all
    except ValidationError as error:
        whys = (why if field == "body" else f"{field}: {why}" for field, why in field_errors(error.errors(), Line))
        return [why.replace(" at line 1 ", " at ") for why in whys]
    return line if is_storable("".join([line.text, *(line.tags or ())])) else ["holds U+0000, which cannot be stored"]


async def _export(run: Run, _given: MemoryExportInput) -> MemoryExportOutput:
    async def pages() -> AsyncIterator[bytes]:
        before = None
        while True:
            async with run.rt.db.connect(run.tenant_id) as db:
                found = await Memories(db).newest(_PAGE, before=before)
            if not found:
                return
            yield "".join(f"{each.model_dump_json()}\n" for each in found).encode()
            before = found[-1].id

    return MemoryExportOutput(
        artifact=run.present(await run.store(pages(), name="memories.jsonl", content_type="application/x-ndjson"))
    )


async def _import(run: Run, given: MemoryImportInput) -> Write[MemoryImportOutput]:
    rt, job, most = run.rt, run.job, run.rt.settings.max_memories
    async with inputs.open_file(rt, run.tenant_id, given.source, most * _LARGEST_LINE, "The file") as chunks:
        content = b"".join([chunk async for chunk in chunks])
    lines = await asyncio.to_thread(lines_in, content, most)

    async def apply(tx: LockedTenant) -> tuple[MemoryImportOutput, MemoryInverse]:
        """It only adds. A memory keeps its id, unless that is another's here."""
        here, now = await Memories(tx).among([line.id for line in lines if line.id and is_an_id(line.id)]), clock.now()
        added: dict[str, Memory] = {}
        for line in lines:
            holder = here.get(line.id or "") or added.get(line.id or "")
            if (holder and holder.text == line.text) or (line.expires_at and line.expires_at <= now):
                continue
            memory_id = line.id if line.id and is_an_id(line.id) and not holder else new_id("mem")
            written = {"job_id": job.id, "actor": job.actor, "agent": job.agent, "updated_at": now, "version": 1}
            added[memory_id] = Memory.model_validate(dict(line) | written | {"id": memory_id, "tags": line.tags or []})
        await write(rt, tx, added)
        output = MemoryImportOutput(count=len(added), skipped=len(lines) - len(added))
        return output, MemoryInverse.of(dict.fromkeys(added), added)

    return Write(apply)


EXPORT = Capability(
    name="memory.export",
    summary="Export all memories as one JSON Lines file, to back them up or move them.",
    effect=Effect.CREATE,
    long=False,
    unit=None,
    input=MemoryExportInput,
    output=MemoryExportOutput,
    example={},
    run=_export,
    time_limit=300,
)
IMPORT = Capability(
    name="memory.import",
    summary="Import memories from a JSON Lines file: all of them, or none.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=MemoryImportInput,
    output=MemoryImportOutput,
    example={"source": "drive:/backup/memories.jsonl"},
    run=_import,
    undo=undo,
    time_limit=300,
)
