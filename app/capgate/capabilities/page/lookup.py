"""All that a request needs, by one query: so it is all of one version, whatever is published meanwhile."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from capgate.capabilities.page.addresses import is_preview
from capgate.capabilities.page.pinning import GRACE
from capgate.capabilities.page.records import PREVIEW_LIFE
from capgate.capabilities.page.tables import site_files, site_versions, sites
from capgate.infra.postgres import Database
from capgate.runtime.artifacts.repository import FACTS
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.artifacts.tables import artifacts
from capgate.runtime.tenants.tables import tenants


class SiteFile(NamedTuple):
    path: str
    artifact: StoredArtifact
    utf8: bool


@dataclass(frozen=True)
class Served:
    """What a host shows."""

    tenant_id: str
    suspended: bool
    name: str
    version: int
    spa: bool
    password_hash: str | None
    lapsed: bool
    """It is a preview whose day is over."""
    files: dict[str, SiteFile]
    """Those of the paths asked for that the version has."""


async def look_up(db: Database, label: str, paths: Collection[str], pinned: int | None) -> Served | None:
    query = _OF_A_PREVIEW if is_preview(label) else _OF_A_SITE
    async with db.across_tenants() as connection:
        rows = (await connection.execute(query, {"label": label, "paths": list(paths), "pinned": pinned})).all()
    if not rows:
        return None
    files = {row.path: SiteFile(row.path, StoredArtifact.model_validate(row), row.utf8) for row in rows if row.path}
    site = rows[0]
    return Served(
        site.tenant_id, site.suspended, site.site, site.version, site.spa, site.password_hash, site.lapsed, files
    )


def _with_files(chosen: sa.Select[Any, Any, Any, bool]) -> sa.Executable:
    """`chosen` gives `version`, `spa`, `password_hash` and `lapsed`."""
    known = sites.c.tenant_id, sites.c.id.label("site_id"), sites.c.name.label("site")
    site = chosen.add_columns(*known).where(~sites.c.deleted).subquery()
    asked_for = sa.and_(
        site_files.c.tenant_id == site.c.tenant_id,
        site_files.c.site_id == site.c.site_id,
        site_files.c.version == site.c.version,
        site_files.c.path == sa.any_(sa.bindparam("paths", type_=ARRAY(sa.Text))),
    )
    its_bytes = (artifacts.c.tenant_id == site_files.c.tenant_id) & (artifacts.c.id == site_files.c.artifact_id)
    return (
        sa.select(site, tenants.c.suspended, site_files.c.path, site_files.c.utf8, *FACTS)
        .join_from(site, tenants, tenants.c.id == site.c.tenant_id)
        .outerjoin(site_files, asked_for)
        .outerjoin(artifacts, its_bytes)
    )


def _as_once_published(setting: str) -> sa.Label[Any]:
    asked_by_a_draft = sa.case((site_versions.c.published_at.is_(None), site_versions.c[setting]))
    return sa.func.coalesce(asked_by_a_draft, sites.c[setting]).label(setting)


_ITS_VERSIONS = (site_versions.c.tenant_id == sites.c.tenant_id) & (site_versions.c.site_id == sites.c.id)
_PINNED = sa.select(site_versions.c.version).where(
    _ITS_VERSIONS,
    site_versions.c.version == sa.bindparam("pinned", type_=sa.Integer),
    site_versions.c.replaced_at > sa.func.now() - GRACE,
)
_OF_A_SITE = _with_files(
    sa.select(
        sa.func.coalesce(_PINNED.scalar_subquery(), sites.c.live_version).label("version"),
        sites.c.spa,
        sites.c.password_hash,
        sa.false().label("lapsed"),
    ).where(sites.c.label == sa.bindparam("label"), sites.c.live_version.is_not(None))
)
_OF_A_PREVIEW = _with_files(
    sa.select(
        site_versions.c.version,
        _as_once_published("spa"),
        _as_once_published("password_hash"),
        (site_versions.c.created_at <= sa.func.now() - PREVIEW_LIFE).label("lapsed"),
    ).where(site_versions.c.preview_label == sa.bindparam("label"), _ITS_VERSIONS)
)
