from collections.abc import Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from capgate.infra.postgres import TENANT, Repository, given
from capgate.infra.prepared import Prepared
from capgate.runtime.catalog.patterns import matches
from capgate.runtime.limits.schemas import Period, Quota
from capgate.runtime.limits.tables import announced_thresholds, balances, daily_usage, storage_usage

_NO_LIMIT = 2**63 - 1
_HOLD = insert(balances).values(**given(balances.c.month, balances.c.reserved), tenant_id=TENANT, charged=0)
_RESERVE = Prepared(
    _HOLD.on_conflict_do_update(
        constraint=balances.primary_key,
        set_={"reserved": balances.c.reserved + _HOLD.excluded.reserved},
        where=balances.c.reserved + balances.c.charged <= sa.bindparam("room"),
    ).returning(balances.c.reserved)
)
_SETTLE = Prepared(
    balances.update()
    .where(balances.c.tenant_id == TENANT, balances.c.month == sa.bindparam("of_month"))
    .values(reserved=balances.c.reserved - sa.bindparam("released"), charged=balances.c.charged + sa.bindparam("spent"))
    .returning(balances.c.charged)
)
_USED = insert(daily_usage).values(given(*daily_usage.c) | {"tenant_id": TENANT})
_ADD_USAGE = Prepared(
    _USED.on_conflict_do_update(
        constraint=daily_usage.primary_key,
        set_={name: daily_usage.c[name] + _USED.excluded[name] for name in ("calls", "credits")},
    )
)
_CALLS_TODAY = sa.case((daily_usage.c.day == sa.bindparam("today"), daily_usage.c.calls), else_=0)
_CALLS = Prepared(
    sa.select(
        daily_usage.c.capability,
        sa.func.sum(_CALLS_TODAY).cast(sa.BigInteger).label(Period.DAY.value),
        sa.func.sum(daily_usage.c.calls).cast(sa.BigInteger).label(Period.MONTH.value),
    )
    .where(daily_usage.c.tenant_id == TENANT)
    .where(daily_usage.c.day >= sa.bindparam("start"), daily_usage.c.day < sa.bindparam("end"))
    .group_by(daily_usage.c.capability)
)


class Balances(Repository):
    table = balances

    async def of(self, month: date) -> tuple[int, int]:
        """Credits reserved and charged."""
        row = (await self._execute(self._select().where(balances.c.month == month))).first()
        return (row.reserved, row.charged) if row else (0, 0)

    async def reserve(self, month: date, credits: int, limit: int | None) -> bool:
        if limit is not None and credits > limit:
            return False
        room = _NO_LIMIT if limit is None else limit - credits
        return bool(await self._run(_RESERVE, month=month, reserved=credits, room=room))

    async def settle(self, month: date, reserved: int, charged: int) -> int:
        """Answers the month's charges so far."""
        (row,) = await self._run(_SETTLE, of_month=month, released=reserved, spent=charged)
        return int(row["charged"])


class DailyUsage(Repository):
    table = daily_usage

    async def add(self, day: date, capability: str, model: str, *, calls: int, credits: int = 0) -> None:
        await self._run(_ADD_USAGE, day=day, capability=capability, model=model, calls=calls, credits=credits)

    async def calls_since(self, day: date) -> dict[str, int]:
        """By capability."""
        rows = await self._run(_CALLS, today=day, start=day, end=date.max)
        return {row["capability"]: row[Period.MONTH] for row in rows}

    async def against(self, quotas: Sequence[Quota], day: date) -> list[int]:
        """The calls that each quota has counted in the period that holds `day`."""
        if not quotas:
            return []
        rows = await self._run(_CALLS, today=day, start=Period.MONTH.start(day), end=Period.MONTH.resets_at(day).date())
        return [
            sum(row[quota.period] for row in rows if matches(quota.capability, row["capability"])) for quota in quotas
        ]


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
