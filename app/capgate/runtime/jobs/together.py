"""Group commit. A tenant's admissions queue for its lock, and so do its endings; those that queue share a transaction.

Each is committed before its caller hears of it, as if it had gone alone. If the group fails, each does go alone, so
a refusal reaches only the one that earned it.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from capgate.infra.errors import DatabaseUnavailable
from capgate.runtime.context import Runtime
from capgate.runtime.tenants.lock import LockedTenant, locked

Item = TypeVar("Item")
R = TypeVar("R")


async def together(
    rt: Runtime,
    tenant_id: str,
    work: Callable[[Runtime, LockedTenant, Sequence[Item]], Awaitable[Sequence[R]]],
    item: Item,
) -> R:
    """`work` answers a result for each item, and changes nothing outside its transaction."""

    async def commit(items: list[Item]) -> Sequence[R | Exception]:
        try:
            async with locked(rt.db, tenant_id) as tx:
                return await work(rt, tx, items)
        except DatabaseUnavailable:
            raise  # it may have been committed
        except Exception as error:
            return [error] if len(items) == 1 else await one_by_one(items)

    async def one_by_one(items: list[Item]) -> list[R | Exception]:
        outcomes: list[R | Exception] = []
        try:
            for each in items:
                outcomes += await commit([each])
        except DatabaseUnavailable as outage:
            outcomes += [outage] * (len(items) - len(outcomes))
        return outcomes

    with rt.db.backlog.waiting(tenant_id):
        return await rt.db.batches.join((work, tenant_id), item, commit)
