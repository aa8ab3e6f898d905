"""A tenant's row is the lock on its credits, counts and slots.

It is always taken first, before any job's row, so transactions cannot deadlock.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from capgate.infra.errors import NoSuchTenant
from capgate.infra.postgres import TENANT, Database, TenantConnection, TenantTransaction
from capgate.infra.prepared import Prepared
from capgate.runtime.limits.schemas import Limits
from capgate.runtime.tenants.schemas import Tenant
from capgate.runtime.tenants.tables import tenants

_READ = Prepared(tenants.select().where(tenants.c.id == TENANT))
# FOR NO KEY UPDATE: rows that merely refer to the tenant can still be inserted.
_LOCK = Prepared(tenants.select().where(tenants.c.id == TENANT).with_for_update(key_share=True))


@dataclass(kw_only=True)
class LockedTenant(TenantTransaction):
    tenant: Tenant

    @property
    def limits(self) -> Limits:
        return self.tenant.limits


async def read_tenant(db: TenantConnection, *, lock: bool = False) -> Tenant:
    for row in await (_LOCK if lock else _READ).rows(db.connection, {"tenant": db.tenant_id}):
        return Tenant.model_validate(dict(row))
    raise NoSuchTenant


@asynccontextmanager
async def locked(db: Database, tenant_id: str) -> AsyncIterator[LockedTenant]:
    async with db.transaction(tenant_id) as tx:
        yield LockedTenant(tx.connection, tenant_id, tx.follow_ups, tenant=await read_tenant(tx, lock=True))
