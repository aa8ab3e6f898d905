"""Call quotas, held in Redis atomically across processes.

A counter is a hash: what Postgres had counted when it was seeded, and one field for each hold since. It lives a few
seconds and is then seeded again, so whatever goes wrong with it (a flush, a rollback, a hold whose process died)
heals by itself. A flush can let through calls that were already on their way; `ledger.count_calls` stops those in the
transaction that inserts the job. So the gate keeps a crowd off the tenant's row, and the ledger has the last word.
"""

from collections.abc import Sequence
from datetime import date

from capgate.infra import clock
from capgate.infra.errors import QuotaExceeded
from capgate.infra.postgres import Database
from capgate.infra.redis import Script, Scripts
from capgate.runtime.catalog.patterns import matches
from capgate.runtime.limits.repository import DailyUsage
from capgate.runtime.limits.schemas import Limits, Quota

_HELD, _UNSEEDED = 0, -1

# ARGV: the hold's name, a counter's life in ms, each key's limit, then (on a second try) each key's seed.
# Answers 0 when held, -1 for seeds, or the number of the key that is full.
_HOLD = Script("""
for i, key in ipairs(KEYS) do
  if redis.call('EXISTS', key) == 0 then
    local seed = ARGV[2 + #KEYS + i]
    if not seed then return -1 end
    redis.call('HSET', key, 'seed', seed)
    redis.call('PEXPIRE', key, ARGV[2])
  end
  local used = tonumber(redis.call('HGET', key, 'seed')) + redis.call('HLEN', key) - 1
  if used >= tonumber(ARGV[2 + i]) and redis.call('HEXISTS', key, ARGV[1]) == 0 then return i end
end
for _, key in ipairs(KEYS) do redis.call('HSET', key, ARGV[1], 1) end
return 0
""")

# A hold that is not there is part of the seed, which is then out of date.
_RELEASE = Script("""
for _, key in ipairs(KEYS) do
  if redis.call('HDEL', key, ARGV[1]) == 0 then redis.call('DEL', key) end
end
""")


def quotas_on(limits: Limits, capability: str) -> list[Quota]:
    return [quota for quota in limits.quotas if matches(quota.capability, capability)]


def require_calls_left(quotas: Sequence[Quota], used: Sequence[int], day: date) -> None:
    spent = [quota for quota, count in zip(quotas, used, strict=True) if count >= quota.calls]
    if not spent:
        return
    quota = max(spent, key=lambda quota: quota.period.resets_at(day))  # a retry before then is in vain
    resets_at = quota.period.resets_at(day)
    raise QuotaExceeded(
        f"The quota of {quota.calls} calls a {quota.period} for '{quota.capability}' is used up "
        f"until {resets_at:%Y-%m-%d %H:%M} UTC.",
        retry_after=clock.seconds_until(resets_at),
    )


class QuotaGate:
    def __init__(self, scripts: Scripts, db: Database, *, counter_seconds: float) -> None:
        self._scripts, self._db = scripts, db
        self._counter_seconds = counter_seconds

    async def hold(self, tenant_id: str, quotas: Sequence[Quota], day: date, name: str) -> None:
        """Take one call from every quota, or from none. Holding again under the same name takes nothing more.

        Redis is asked even when there are no quotas: while it is down, no job is accepted.
        """
        keys = _keys(tenant_id, quotas, day)
        arguments: list[str | int] = [name, int(self._counter_seconds * 1000), *(quota.calls for quota in quotas)]
        answer = await self._scripts.run(_HOLD, keys, arguments)
        if answer == _UNSEEDED:
            answer = await self._scripts.run(_HOLD, keys, [*arguments, *await self._counted(tenant_id, quotas, day)])
        if answer != _HELD:
            # Holds may yet come to nothing, so only the books can send a caller away until the period ends.
            require_calls_left(quotas, await self._counted(tenant_id, quotas, day), day)
            raise QuotaExceeded(
                f"The last calls of the quota for '{quotas[answer - 1].capability}' are held by other requests.",
                hint="Wait for Retry-After seconds, and try again.",
                retry_after=self._counter_seconds,
            )

    async def release(self, tenant_id: str, quotas: Sequence[Quota], day: date, name: str) -> None:
        if quotas:
            await self._scripts.run(_RELEASE, _keys(tenant_id, quotas, day), [name])

    async def _counted(self, tenant_id: str, quotas: Sequence[Quota], day: date) -> list[int]:
        async with self._db.connect(tenant_id) as db:
            return await DailyUsage(db).against(quotas, day)


def _keys(tenant_id: str, quotas: Sequence[Quota], day: date) -> list[str]:
    # The period is in the key, so a new one starts clean however hard a client retries.
    return [f"capgate:quota:{tenant_id}:{q.period}:{q.period.start(day)}:{q.calls}:{q.capability}" for q in quotas]
