"""Keys. They are long and random, so a plain SHA-256 stores them safely and finds them in one look-up.

Nothing is cached: a revoked key or a suspension holds from the next call, on every process. Requests with one
key share a look-up only if it begins after they have all come.
"""

import asyncio
import hashlib
import hmac

import sqlalchemy as sa

from capgate.infra.errors import Unauthorized
from capgate.infra.ids import new_key
from capgate.infra.postgres import Database, Repository, from_now
from capgate.infra.prepared import Prepared
from capgate.infra.settings import Settings
from capgate.runtime.audit.record import record
from capgate.runtime.audit.schemas import Actor
from capgate.runtime.tenants.lock import locked
from capgate.runtime.tenants.schemas import Caller, KeyKind, KeyRotation, NewKey, Tenant
from capgate.runtime.tenants.tables import keys, tenants

_LEAST_PATIENCE = 5  # however soon the operator wants overload refused, a slow answer is no outage
_ACTORS = {KeyKind.API: Actor.API_KEY, KeyKind.OWNER: Actor.OWNER}
_HOLDER = (
    sa.select(tenants, keys.c.kind)
    .join_from(keys, tenants)
    .where(keys.c.hash == sa.bindparam("hash"), keys.c.expires_at.is_(None) | (keys.c.expires_at > sa.func.now()))
)
_FIND_HOLDER = Prepared(_HOLDER)


class Keys(Repository):
    table = keys

    async def issue(self, kind: KeyKind) -> str:
        key = new_key(kind)
        await self._execute(self._insert(hash=hash_of(key), kind=kind))
        return key

    async def fingerprint(self, kind: KeyKind) -> str | None:
        """Of the present key: enough of its hash to tell it from the others."""
        present = self._select(keys.c.hash).where(keys.c.kind == kind, keys.c.expires_at.is_(None))
        digest: bytes | None = (await self._execute(present)).scalar()
        return digest[:4].hex() if digest else None

    async def retire(self, kind: KeyKind, grace_seconds: float) -> None:
        """A key in an earlier grace never gains time, and loses what is beyond this one."""
        ends = sa.func.least(keys.c.expires_at, from_now(grace_seconds))
        await self._execute(self._update(keys.c.kind == kind).values(expires_at=ends))
        await self._execute(self._delete(keys.c.expires_at <= sa.func.clock_timestamp()))


def is_admin_token(settings: Settings, key: str) -> bool:
    return hmac.compare_digest(hash_of(key), hash_of(settings.admin_token.get_secret_value()))


async def authenticate(db: Database, key: str) -> tuple[Tenant, Actor]:
    key_hash = hash_of(key)

    async def look_up(askers: list[None]) -> list[tuple[Tenant, Actor] | None]:
        # A dead connection must not hold up all who use this key for as long as a statement may take.
        async with db.across_tenants() as connection, asyncio.timeout(max(_LEAST_PATIENCE, db.backlog.patience)):
            rows = await _FIND_HOLDER.rows(connection, {"hash": key_hash})
        return [(Tenant.model_validate(dict(rows[0])), _ACTORS[rows[0]["kind"]]) if rows else None] * len(askers)

    holder: tuple[Tenant, Actor] | None = await db.batches.join(("key", key_hash), None, look_up)
    if holder is None:
        raise Unauthorized("The key is unknown or has been revoked.")
    return holder


async def owned_by(db: Database, key_hash: bytes) -> Tenant:
    """The tenant whose present owner key this is. One that is only in its grace does not count."""
    present = _HOLDER.where(keys.c.kind == KeyKind.OWNER, keys.c.expires_at.is_(None))
    async with db.across_tenants() as connection:
        if (row := (await connection.execute(present, {"hash": key_hash})).first()) is None:
            raise Unauthorized
    return Tenant.model_validate(row)


async def rotate(db: Database, tenant_id: str, rotation: KeyRotation, by: Caller | Actor) -> NewKey:
    async with locked(db, tenant_id) as tx:
        before = {"fingerprint": await Keys(tx).fingerprint(rotation.kind)}
        await Keys(tx).retire(rotation.kind, rotation.grace_seconds)
        key = await Keys(tx).issue(rotation.kind)
        after = {"fingerprint": await Keys(tx).fingerprint(rotation.kind)}
        await record(tx, "key.rotated", by, **dict(rotation), before=before, after=after)
    return NewKey(key=key)


def hash_of(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
