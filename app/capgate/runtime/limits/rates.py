"""Requests per minute, counted in Redis. A tenant's minute starts with its first request."""

import math
from dataclasses import dataclass

from capgate.infra.redis import Script, Scripts

WINDOW_MS = 60_000

# A refusal neither counts nor lengthens the minute.
_COUNT = Script("""
local used = tonumber(redis.call('GET', KEYS[1]) or 0)
local allowed = used < tonumber(ARGV[1])
if allowed then
  used = redis.call('INCR', KEYS[1])
  if used == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
end
return {allowed and 1 or 0, used, redis.call('PTTL', KEYS[1])}
""")


@dataclass(frozen=True)
class RateVerdict:
    allowed: bool
    limit: int
    remaining: int
    reset_seconds: int


class RateLimiter:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    async def count(self, tenant_id: str, limit: int) -> RateVerdict:
        allowed, used, left_ms = await self._scripts.run(_COUNT, [f"capgate:rate:{tenant_id}"], [limit, WINDOW_MS])
        reset_seconds = max(1, math.ceil((left_ms if left_ms >= 0 else WINDOW_MS) / 1000))
        return RateVerdict(bool(allowed), limit, max(0, limit - used), reset_seconds)
