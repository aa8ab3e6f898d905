from collections.abc import Mapping
from typing import Any

from capgate.capabilities.memory.repository import Memories, write
from capgate.capabilities.memory.schemas import Memory
from capgate.infra.errors import Conflict
from capgate.runtime.catalog.capability import Inverse
from capgate.runtime.context import Runtime
from capgate.runtime.tenants.lock import LockedTenant


class MemoryInverse(Inverse):
    before: dict[str, Memory | None]
    left_by: dict[str, str | None]
    """For each id, the job whose text must still stand there. None where nothing must."""
    expiring: set[str]
    """These may be gone through no job's doing."""

    @classmethod
    def of(cls, before: Mapping[str, Memory | None], after: Mapping[str, Memory | None]) -> "MemoryInverse":
        removed = sum(each is None for each in before.values())
        return cls(
            capability="memory.delete" if removed else "memory.save",
            outcome=f"{removed:,} of the memories will be gone." if removed else "The earlier text will be back.",
            before=dict(before),
            left_by={memory_id: each.job_id if each else None for memory_id, each in after.items()},
            expiring={memory_id for memory_id, each in after.items() if each and each.expires_at},
        )


async def undo(rt: Runtime, tx: LockedTenant, _job_id: str, stored: Mapping[str, Any]) -> MemoryInverse:
    inverse = MemoryInverse.model_validate(stored)
    present = await Memories(tx).among(inverse.before)
    for memory_id, job_id in inverse.left_by.items():
        if (now := present.get(memory_id)) and now.job_id != job_id:
            raise Conflict(f"{now.job_id} has changed {memory_id} since.", hint="Undo that job first.")
        if job_id and not now and memory_id not in inverse.expiring:
            raise Conflict(f"{memory_id} has since been removed.", hint="There is nothing to take back.")
    # Versions only rise, so that `if_version` never takes one text for another.
    restored = {
        memory_id: each and each.model_copy(update={"version": present.get(memory_id, each).version + 1})
        for memory_id, each in inverse.before.items()
    }
    await write(rt, tx, restored)
    return MemoryInverse.of({memory_id: present.get(memory_id) for memory_id in restored}, restored)
