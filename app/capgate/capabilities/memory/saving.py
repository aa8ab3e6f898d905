from typing import ClassVar

from capgate.capabilities.memory.repository import Memories, write
from capgate.capabilities.memory.schemas import SHELF, Memory, MemoryId, MemoryText, Moment, Tags
from capgate.capabilities.memory.undoing import MemoryInverse, undo
from capgate.infra import clock
from capgate.infra.errors import Conflict, FieldError, InvalidInput
from capgate.infra.ids import new_id
from capgate.infra.schema import Count, Input, Output
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.context import Runtime
from capgate.runtime.jobs import summary
from capgate.runtime.jobs.run import Run
from capgate.runtime.search import service
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.tenants.schemas import Caller

MOST_SIMILAR = 5


class MemorySaveInput(Input):
    clearable: ClassVar[tuple[str, ...]] = ("expires_at",)

    text: MemoryText
    """One fact or lesson, which makes sense by itself."""
    id: MemoryId | None = None
    """A memory to replace. Left out, a new one is made."""
    tags: Tags | None = None
    """Left out, a replaced memory keeps its own."""
    expires_at: Moment | None = None
    """When it is forgotten. Left out, a replaced memory keeps its own; null is never."""
    if_version: Count | None = None
    """Fail with `conflict` unless this is the present version of `id`."""


class MemorySaveOutput(Output):
    memory: Memory
    similar: list[Memory]
    """Others that say much the same, or the opposite. Replace or delete any that is now wrong."""


async def _vet(_rt: Runtime, _caller: Caller, given: MemorySaveInput) -> MemorySaveInput:
    if given.expires_at and given.expires_at <= clock.now():
        raise InvalidInput.of(FieldError("input.expires_at", "is in the past"))
    if given.if_version and not given.id:
        raise InvalidInput.of(FieldError("input.if_version", "needs the `id` of the memory to replace"))
    return given


async def _pin(rt: Runtime, caller: Caller, given: MemorySaveInput, will_wait: bool) -> Pins:
    if not (will_wait and given.id):
        return Pins()
    async with rt.db.connect(caller.tenant.id) as db:
        return Pins(facts={"version": (await Memories(db).get(given.id)).version})


async def _save(run: Run, given: MemorySaveInput) -> Write[MemorySaveOutput]:
    rt, memory_id, shown = run.rt, given.id or new_id("mem"), (await run.pinned()).facts.get("version")
    vector = await service.vector_of(rt, run.tenant_id, given.text.strip())
    near = await service.similar(rt, run.tenant_id, SHELF, given.text, vector, MOST_SIMILAR + 1)

    async def apply(tx: LockedTenant) -> tuple[MemorySaveOutput, MemoryInverse]:
        before = await Memories(tx).get(given.id) if given.id else None
        for expected in (given.if_version, shown):
            if before and expected not in (None, before.version):
                raise Conflict(
                    f"{before.id} is at version {before.version}, not {expected}.",
                    hint="Read it again with memory.search.",
                )
        keeps_expiry = before and "expires_at" not in given.model_fields_set
        memory = Memory(
            id=memory_id,
            text=given.text,
            tags=given.tags if given.tags is not None else before.tags if before else [],
            version=before.version + 1 if before else 1,
            job_id=run.job.id,
            actor=run.job.actor,
            agent=run.job.agent,
            updated_at=clock.now(),
            expires_at=before.expires_at if before and keeps_expiry else given.expires_at,
        )
        others = await Memories(tx).among([each.id for each in near if each.id != memory_id])
        await write(rt, tx, {memory_id: memory}, None if vector is None else {memory_id: vector})
        similar = [others[each.id] for each in near if each.id in others][:MOST_SIMILAR]
        return MemorySaveOutput(memory=memory, similar=similar), MemoryInverse.of(
            {memory_id: before}, {memory_id: memory}
        )

    return Write(apply)


def _summarise(given: MemorySaveInput, _pins: Pins) -> str:
    """Without the text: a summary goes to chats, where no deletion can follow it."""
    what = f"Replace the memory {summary.named(given.id)} with" if given.id else "Remember"
    return f"{what} a text of {len(given.text):,} characters."


SAVE = Capability(
    name="memory.save",
    summary="Remember a fact, preference or lesson for later tasks, or correct a memory. Gives back similar ones.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=MemorySaveInput,
    output=MemorySaveOutput,
    example={"text": "The brand colour is teal, #0f766e.", "tags": ["brand"]},
    vet=_vet,
    pin=_pin,
    run=_save,
    summarise=_summarise,
    undo=undo,
)
