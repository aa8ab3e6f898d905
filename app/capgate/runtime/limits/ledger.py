"""The books in Postgres: credits, calls and stored bytes. Entries share the transaction of what they account for."""

from datetime import date

from capgate.infra import clock
from capgate.infra.errors import BudgetExceeded, StorageExceeded
from capgate.infra.postgres import TenantConnection
from capgate.infra.text import byte_size
from capgate.runtime.context import Runtime
from capgate.runtime.limits import quotas
from capgate.runtime.limits.budget import budget_of
from capgate.runtime.limits.repository import Balances, DailyUsage, StorageUsed
from capgate.runtime.limits.schemas import Limits, Period
from capgate.runtime.limits.thresholds import Meter, announce_rise
from capgate.runtime.tenants.lock import LockedTenant


async def reserve(tx: LockedTenant, day: date, credits: int) -> None:
    """`day` is the job's day of admission, here and below: that is where all of it counts."""
    month, (limit, limited_by) = Period.MONTH.start(day), budget_of(tx.limits, tx.tenant.policy)
    if credits and not await Balances(tx).reserve(month, credits, limit):
        reserved, charged = await Balances(tx).of(month)
        held = f", while unfinished jobs hold {reserved}" if reserved else ""
        left = max(0, (limit or 0) - reserved - charged)
        whose = "the owner's, in the policy" if limited_by else "the operator's"
        raise BudgetExceeded(
            f"This job needs {credits} credits, and {left} of this month's {limit} are left{held}. "
            f"That limit is {whose}."
        )


async def settle(rt: Runtime, tx: LockedTenant, day: date, *, reserved: int, charged: int) -> None:
    if reserved:
        total = await Balances(tx).settle(Period.MONTH.start(day), reserved, charged)
        limit, limited_by = budget_of(tx.limits, tx.tenant.policy)
        meter = Meter("credits", limit, Period.MONTH, day, limited_by=limited_by)
        await announce_rise(rt, tx, meter, total - charged, total)


async def count_calls(rt: Runtime, tx: LockedTenant, day: date, capability: str, model: str, calls: int) -> None:
    binding = quotas.quotas_on(tx.limits, capability)
    counted = await DailyUsage(tx).against(binding, day)
    quotas.require_calls_left(binding, [used + calls - 1 for used in counted], day)  # for the last of them
    for quota, used in zip(binding, counted, strict=True):
        meter = Meter("calls", quota.calls, quota.period, day, quota.capability)
        await announce_rise(rt, tx, meter, used, used + calls)
    await DailyUsage(tx).add(day, capability, model, calls=calls)


async def storage_left(db: TenantConnection, limits: Limits) -> int | None:
    return None if limits.storage_bytes is None else limits.storage_bytes - await StorageUsed(db).bytes()


async def require_storage_left(db: TenantConnection, limits: Limits) -> None:
    if (left := await storage_left(db, limits)) is not None and left <= 0:
        raise StorageExceeded(f"The tenant's {byte_size(limits.storage_bytes or 0)} of storage are full.")


def no_room(left: int) -> StorageExceeded:
    return StorageExceeded(f"The file is larger than the {byte_size(max(0, left))} of storage that are left.")


async def add_storage(rt: Runtime, tx: LockedTenant, count: int, *, may_overrun: bool) -> None:
    total, limit = await StorageUsed(tx).add(count), tx.limits.storage_bytes
    if limit is not None and total > limit and not may_overrun:
        raise no_room(limit - total + count)
    await announce_rise(rt, tx, Meter("storage", limit, Period.MONTH, clock.now().date()), total - count, total)
