"""A held artifact does not expire and cannot be deleted. Its bytes count once, however many hold it."""

from collections import Counter
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from capgate.infra.errors import Unavailable
from capgate.runtime.artifacts.repository import EXPIRED, Artifacts, among
from capgate.runtime.limits.repository import StorageUsed
from capgate.runtime.tenants.lock import LockedTenant


async def hold(tx: LockedTenant, artifact_ids: Iterable[str]) -> None:
    """One hold for each time that an id is given."""
    if (holds := Counter(artifact_ids)) and await Artifacts(tx).change_holds(holds) < len(holds):
        # The job's next step looks again, and stores the bytes anew or says which input is gone.
        raise Unavailable("A file was deleted while the job was using it.")


async def release(tx: LockedTenant, artifact_ids: Iterable[str]) -> None:
    """Those that nothing else holds, and whose own time is up, are deleted at once."""
    if holds := Counter(artifact_ids):
        await Artifacts(tx).change_holds({artifact_id: -count for artifact_id, count in holds.items()})
        await abandon(tx, among(holds) & EXPIRED)


async def keep_only_while_held(tx: LockedTenant, artifact_ids: Collection[str]) -> None:
    await Artifacts(tx).expire_now(artifact_ids)
    await abandon(tx, among(artifact_ids) & EXPIRED)


async def abandon(tx: LockedTenant, which: sa.ColumnElement[bool]) -> None:
    """Delete artifacts, and give back their storage. Their objects follow."""
    await StorageUsed(tx).add(-await Artifacts(tx).abandon(which))
