from collections.abc import Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from capgate.infra.postgres import Repository
from capgate.runtime.catalog.patterns import matches
from capgate.runtime.limits.schemas import Period, Quota
from capgate.runtime.limits.tables import announced_thresholds, balances, daily_usage, storage_usage


class Balances(Repository):
    table = balances

    async def of(self, month: date) -> tuple[int, int]:
        """Credits reserved and charged."""
        row = (await self._execute(self._select().where(balances.c.month == month))).first()
        return (row.reserved, row.charged) if row else (0, 0)

    async def reserve(self, month: date, credits: int, limit: int | None) -> bool:
        if limit is not None and credits > limit:
            return False
        reserve = self._insert(month=month, reserved=credits, charged=0).on_conflict_do_update(
            constraint=balances.primary_key,
            set_={"reserved": balances.c.reserved + credits},
            where=None if limit is None else balances.c.reserved + balances.c.charged <= limit - credits,
        )
        return (await self._execute(reserve)).rowcount == 1

    async def settle(self, month: date, reserved: int, charged: int) -> int:
        """Answers the month's charges so far."""
        settle = self._update(balances.c.month == month).values(
            reserved=balances.c.reserved - reserved, charged=balances.c.charged + charged
        )
        return int((await self._execute(settle.returning(balances.c.charged))).scalar_one())


class DailyUsage(Repository):
    table = daily_usage

    async def add(self, day: date, capability: str, model: str, *, calls: int, credits: int = 0) -> None:
        new = self._insert(day=day, capability=capability, model=model, calls=calls, credits=credits)
        sums = {"calls": daily_usage.c.calls + calls, "credits": daily_usage.c.credits + credits}
        await self._execute(new.on_conflict_do_update(constraint=daily_usage.primary_key, set_=sums))

    async def against(self, quotas: Sequence[Quota], day: date) -> list[int]:
        """The calls that each quota has counted in the period that holds `day`."""
        if not quotas:
            return []
        month = Period.MONTH.start(day), Period.MONTH.resets_at(day).date()
        query = self._select().where(daily_usage.c.day >= month[0], daily_usage.c.day < month[1])
        rows = (await self._execute(query)).all()
        return [calls_counted(quota, day, rows) for quota in quotas]


def calls_counted(quota: Quota, day: date, rows: Sequence[sa.Row[Any]]) -> int:
    """`rows` are one tenant's `daily_usage`."""
    start = quota.period.start(day)
    in_period = (row for row in rows if quota.period.start(row.day) == start)
    return sum(row.calls for row in in_period if matches(quota.capability, row.capability))


class StorageUsed(Repository):
    table = storage_usage

    async def bytes(self) -> int:
        return int((await self._execute(self._select(storage_usage.c.bytes))).scalar() or 0)

    async def add(self, count: int) -> int:
        """Answers the new total."""
        add = self._insert(bytes=count).on_conflict_do_update(
            constraint=storage_usage.primary_key, set_={"bytes": storage_usage.c.bytes + count}
        )
        return int((await self._execute(add.returning(storage_usage.c.bytes))).scalar_one())


class AnnouncedThresholds(Repository):
    table = announced_thresholds

    async def add(self, threshold: str) -> bool:
        """Whether it is new."""
        return (await self._execute(self._insert(threshold=threshold).on_conflict_do_nothing())).rowcount == 1
