"""All that a package of capabilities hands the runtime."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import sqlalchemy as sa

from capgate.infra.postgres import TenantConnection
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.describe import CapabilityDetail
from capgate.runtime.policy.schemas import Policy
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.visits.visit import Host

if TYPE_CHECKING:
    from capgate.runtime.context import Runtime


class FileResolver(Protocol):
    async def __call__(self, db: TenantConnection, reference: str, /) -> StoredArtifact:
        """The artifact that a file input names, given what follows its scheme and colon. Else `NotFound`."""


@dataclass(frozen=True, kw_only=True)
class Feature:
    capabilities: Sequence[AnyCapability] = ()
    resolvers: Mapping[str, FileResolver] = field(default_factory=dict)
    """By the scheme of the file inputs that each understands. What follows it is held to the policy's paths."""
    hosts: Sequence[Host] = ()
    chores: Sequence[Callable[["Runtime"], Awaitable[None]]] = ()
    """The sweeper runs each every few seconds, on every worker. Each does a bounded batch, across tenants."""
    loops: Sequence[Callable[["Runtime"], Awaitable[None]]] = ()
    """Each runs for as long as a worker does, and is started again if it fails."""
    families: Mapping[str, Callable[["Runtime", str, str], Awaitable[AnyCapability]]] = field(default_factory=dict)
    """Capabilities that differ by tenant, by the start of their names. Each is given a tenant's id and a name."""
    describes: Callable[["Runtime", str, Catalog, str], Awaitable[CapabilityDetail | None]] | None = None
    """For what it lists in the catalog and is no capability: given a tenant's id, its catalog and a name, that in full.

    Such an entry's card names, as `through`, the capability by which it is used.
    """
    withholds: Callable[[Policy], sa.ColumnElement[bool]] | None = None
    """A condition on the `artifacts` table: those that the policy keeps from being read by their ids."""
    purge: Callable[[LockedTenant], Awaitable[None]] | None = None
    """Drops the history that it keeps for the tenant. Its jobs can then no longer be undone."""
