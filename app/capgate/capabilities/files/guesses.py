"""The bound on guesses at one password, across all processes.

A guess is counted before it is checked, so guessing in parallel gains nothing. The table sees only keyed digests.
Remembering the right one for the rest of the minute spares a program a slow hash for each file that it fetches.
"""

import hmac
from collections.abc import Awaitable, Callable

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from capgate.capabilities.files.tables import password_guesses
from capgate.infra.errors import RateLimited
from capgate.infra.postgres import from_now
from capgate.runtime.context import Runtime

MOST_GUESSES = 10
WINDOW_SECONDS = 60

_row = password_guesses.c
_LAPSED = _row.resets_at <= sa.func.now()


async def judge(rt: Runtime, password_hash: str, guess: str, check: Callable[[], Awaitable[bool]]) -> bool:
    """Whether the guess is right. Past the bound even a right one is `RateLimited`, or the refusal would tell."""
    lock, digest = rt.vault.sign("password locks", password_hash), rt.vault.sign("guesses", f"{password_hash} {guess}")
    fresh = {"guesses": 1, "being_checked": digest, "known_right": None, "resets_at": from_now(WINDOW_SECONDS)}
    repeated = (_row.being_checked == digest) | (_row.known_right == digest)
    running = {
        "guesses": _row.guesses + sa.case((repeated, 0), else_=1),
        "being_checked": digest,
        "known_right": _row.known_right,
        "resets_at": _row.resets_at,
    }
    count = insert(password_guesses).values(lock=lock, **fresh)
    count = count.on_conflict_do_update(
        index_elements=[_row.lock],
        set_={name: sa.case((_LAPSED, count.excluded[name]), else_=value) for name, value in running.items()},
    )
    async with rt.db.across_tenants() as connection:
        guesses, known_right = (await connection.execute(count.returning(_row.guesses, _row.known_right))).one()
    if guesses > MOST_GUESSES:
        raise RateLimited("Too many wrong passwords. Try again in a minute.", retry_after=WINDOW_SECONDS)
    if known_right:
        return hmac.compare_digest(known_right, digest)

    right = await check()
    verdict = {"known_right": digest} if right else {"being_checked": None}
    async with rt.db.across_tenants() as connection:
        await connection.execute(password_guesses.update().where(_row.lock == lock).values(verdict))
    return right


async def forget_lapsed(rt: Runtime) -> None:
    lapsed = sa.select(_row.lock).where(_LAPSED).limit(1000).with_for_update(skip_locked=True).correlate(None)
    async with rt.db.across_tenants() as connection:
        await connection.execute(password_guesses.delete().where(_row.lock.in_(lapsed)))
