"""Changes to a site that add no files: publish, configure, unpublish and delete."""

from typing import Any, Self

from pydantic import model_validator

from capgate.capabilities.files.passwords import Password
from capgate.capabilities.page.addresses import url_of
from capgate.capabilities.page.changes import SiteInverse, change, go_live
from capgate.capabilities.page.fields import SiteName
from capgate.capabilities.page.passwords import hash_keeping
from capgate.capabilities.page.repository import Sites, Versions
from capgate.infra.schema import Count, Input, Output
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant


class PageSiteInput(Input):
    site: SiteName


class PageSiteOutput(Output):
    site: str


class PagePublishInput(PageSiteInput):
    version: Count
    """A draft, or an earlier version to go back to."""


class PagePublishOutput(PageSiteOutput):
    version: int
    url: str


class PageConfigureInput(PageSiteInput):
    clearable = ("password",)

    spa: bool | None = None
    """Answer unknown page routes with index.html."""
    password: Password | None = None
    """Visitors must give it. Null removes the password; left out, it stays as it is."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.spa is None and "password" not in self.model_fields_set:
            raise ValueError("needs spa or password; a password of null removes it")
        return self


async def publish(run: Run, given: PagePublishInput) -> Write[PagePublishOutput]:
    async def apply(tx: LockedTenant) -> tuple[PagePublishOutput, SiteInverse]:
        site = await Sites(tx).get(given.site)
        inverse = await go_live(run.rt, tx, site, await Versions(tx).get(site, given.version))
        url = url_of(run.rt.settings, site.label)
        return PagePublishOutput(site=site.name, version=given.version, url=url), inverse

    return Write(apply)


async def configure(run: Run, given: PageConfigureInput) -> Write[PageSiteOutput]:
    settings = given.model_dump(include={"spa"}, exclude_none=True)
    if given.password:
        async with run.rt.db.connect(run.tenant_id) as db:
            site = await Sites(db).get(given.site)
        settings["password_hash"] = await hash_keeping(given.password, site.password_hash)
    elif "password" in given.model_fields_set:
        settings["password_hash"] = None
    return _setting(run, given.site, "page.configure", **settings)


async def unpublish(run: Run, given: PageSiteInput) -> Write[PageSiteOutput]:
    return _setting(run, given.site, "page.publish", live_version=None)


async def delete(run: Run, given: PageSiteInput) -> Write[PageSiteOutput]:
    return _setting(run, given.site, "page.deploy", deleted=True)


def _setting(run: Run, name: str, undone_by: str, **new: Any) -> Write[PageSiteOutput]:
    async def apply(tx: LockedTenant) -> tuple[PageSiteOutput, SiteInverse]:
        return PageSiteOutput(site=name), await change(run.rt, tx, await Sites(tx).get(name), undone_by, **new)

    return Write(apply)


PUBLISH = Capability(
    name="page.publish",
    summary="Make a version of a website the live one: release a draft, or roll back to an earlier version.",
    effect=Effect.PUBLISH,
    long=False,
    unit=None,
    input=PagePublishInput,
    output=PagePublishOutput,
    example={"site": "launch", "version": 1},
    run=publish,
)
CONFIGURE = Capability(
    name="page.configure",
    summary="Set or remove a website's password, or switch its single-page-app fallback on or off.",
    effect=Effect.PUBLISH,
    long=False,
    unit=None,
    input=PageConfigureInput,
    output=PageSiteOutput,
    example={"site": "launch", "spa": True},
    run=configure,
)
UNPUBLISH = Capability(
    name="page.unpublish",
    summary="Take a website offline, keeping its address and versions.",
    effect=Effect.PUBLISH,
    long=False,
    unit=None,
    input=PageSiteInput,
    output=PageSiteOutput,
    example={"site": "launch"},
    run=unpublish,
)
DELETE = Capability(
    name="page.delete",
    summary="Delete a website with its versions and previews, and give up its address.",
    effect=Effect.PUBLISH,
    long=False,
    unit=None,
    input=PageSiteInput,
    output=PageSiteOutput,
    example={"site": "launch"},
    run=delete,
)
