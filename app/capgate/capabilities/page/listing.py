from datetime import datetime

from pydantic import Field

from capgate.capabilities.page.addresses import url_of
from capgate.capabilities.page.fields import SiteName
from capgate.capabilities.page.repository import Sites, Versions
from capgate.infra.ids import ID_PATTERN
from capgate.infra.schema import Input, Output, PageQuery
from capgate.runtime.catalog.capability import Capability, Effect
from capgate.runtime.jobs.run import Run

PER_PAGE = 100


class PageListInput(Input):
    cursor: str | None = Field(None, pattern=ID_PATTERN)
    """The `next_cursor` of the page before."""


class Site(Output):
    site: str
    url: str
    version: int | None
    """The live one. Null while the site is not published."""
    latest_version: int
    """The newest, live or not. `if_version` is compared with this."""
    spa: bool
    has_password: bool
    created_at: datetime
    updated_at: datetime


class PageListOutput(Output):
    sites: list[Site]
    """Newest first."""
    next_cursor: str | None


class PageVersionsInput(Input):
    site: SiteName
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,9}$")
    """The `next_cursor` of the page before."""


class SiteVersion(Output):
    version: int
    live: bool
    files: int
    size: int
    preview_url: str | None
    """Null once its day is over."""
    job_id: str
    """The deploy that made it."""
    created_at: datetime
    published_at: datetime | None
    """When it first went live. Null for a draft."""
    expires_at: datetime | None
    """Null while it is live, the last live of a site that is offline, or among the ten newest."""


class PageVersionsOutput(Output):
    versions: list[SiteVersion]
    """Newest first."""
    next_cursor: str | None


async def list_sites(run: Run, given: PageListInput) -> PageListOutput:
    async with run.rt.db.connect(run.tenant_id) as db:
        found, cursor = await Sites(db).page(PageQuery(limit=PER_PAGE, cursor=given.cursor))
    sites = [
        Site(
            **site.model_dump(include=set(Site.model_fields)),
            site=site.name,
            url=url_of(run.rt.settings, site.label),
            version=site.live_version,
            has_password=site.password_hash is not None,
        )
        for site in found
    ]
    return PageListOutput(sites=sites, next_cursor=cursor)


async def list_versions(run: Run, given: PageVersionsInput) -> PageVersionsOutput:
    async with run.rt.db.connect(run.tenant_id) as db:
        site = await Sites(db).get(given.site)
        found = await Versions(db).newest(site, PER_PAGE + 1, before=int(given.cursor) if given.cursor else None)
    versions = [
        SiteVersion(
            **version.model_dump(include=set(SiteVersion.model_fields)),
            live=version.version == site.live_version,
            preview_url=url_of(run.rt.settings, version.preview_label) if version.has_preview else None,
        )
        for version in found[:PER_PAGE]
    ]
    return PageVersionsOutput(versions=versions, next_cursor=str(versions[-1].version) if found[PER_PAGE:] else None)


LIST = Capability(
    name="page.list",
    summary="List the hosted websites, with the address and live version of each.",
    effect=Effect.READ,
    long=False,
    unit=None,
    input=PageListInput,
    output=PageListOutput,
    example={},
    run=list_sites,
)
VERSIONS = Capability(
    name="page.versions",
    summary="List the versions of a website: its deploy history, drafts and preview addresses.",
    effect=Effect.READ,
    long=False,
    unit=None,
    input=PageVersionsInput,
    output=PageVersionsOutput,
    example={"site": "launch"},
    run=list_versions,
)
