"""Changes to a site that add no files: publish, configure, unpublish and delete."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

from pydantic import model_validator

from capgate.capabilities.files.passwords import Password
from capgate.capabilities.page.addresses import url_of
from capgate.capabilities.page.building import Build
from capgate.capabilities.page.changes import CONFIGURES, DELETES, UNPUBLISHES, SiteInverse, change, go_live, undo
from capgate.capabilities.page.fields import SiteName
from capgate.capabilities.page.passwords import hash_keeping
from capgate.capabilities.page.repository import SiteFiles, Sites, Versions
from capgate.capabilities.page.showing import Shown, contents, preview
from capgate.infra.errors import Conflict, NotFound
from capgate.infra.schema import Count, Input, Output
from capgate.runtime.catalog.capability import Act, Capability, Effect, Write
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.tenants.schemas import Caller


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
    shown = Shown.of(await run.pinned())

    async def apply(tx: LockedTenant) -> tuple[PagePublishOutput, SiteInverse]:
        with _gone_since(shown):
            site = await Sites(tx).get(given.site)
            version = await Versions(tx).get(site, given.version)
        if shown:
            shown.require_still(Shown.with_version(site, version.brings))
        output = PagePublishOutput(site=site.name, version=given.version, url=url_of(run.rt.settings, site.label))
        return output, await go_live(run, tx, site, version)

    return Write(apply)


async def configure(run: Run, given: PageConfigureInput) -> Write[PageSiteOutput]:
    settings = given.model_dump(include={"spa"}, exclude_none=True)
    if given.password:
        async with run.rt.db.connect(run.tenant_id) as db:
            site = await Sites(db).find(given.site)
        settings["password_hash"] = await hash_keeping(given.password, site.password_hash if site else None)
    elif "password" in given.model_fields_set:
        settings["password_hash"] = None
    return await _setting(run, given.site, CONFIGURES, **settings)


async def unpublish(run: Run, given: PageSiteInput) -> Write[PageSiteOutput]:
    return await _setting(run, given.site, UNPUBLISHES, live_version=None)


async def delete(run: Run, given: PageSiteInput) -> Write[PageSiteOutput]:
    return await _setting(run, given.site, DELETES, deleted=True)


async def _setting(run: Run, name: str, act: Act, **new: Any) -> Write[PageSiteOutput]:
    shown = Shown.of(await run.pinned())

    async def apply(tx: LockedTenant) -> tuple[PageSiteOutput, SiteInverse]:
        with _gone_since(shown):
            site = await Sites(tx).get(name)
        if shown:
            shown.require_still(Shown.as_it_is(site, with_drafts=act == DELETES))
        return PageSiteOutput(site=name), await change(run, tx, site, act, **new)

    return Write(apply)


@contextmanager
def _gone_since(shown: Shown | None) -> Iterator[None]:
    """What was there to be shown, and is not found now, is a conflict."""
    try:
        yield
    except NotFound as gone:
        if shown is None:
            raise
        raise Conflict(f"What was shown for approval is gone. {gone.detail}", hint=gone.hint) from None


async def _pin_version(rt: Runtime, caller: Caller, given: PagePublishInput, will_wait: bool) -> Pins:
    if not will_wait:
        return Pins()
    async with rt.db.connect(caller.tenant.id) as db:
        site = await Sites(db).get(given.site)
        version = await Versions(db).get(site, given.version)
        files = await SiteFiles(db).of(site, given.version)
    build = Build({file.path: file.artifact for file in files}, [file.path for file in files if not file.utf8])
    return Shown.with_version(site, version.brings).added_to(build.pins())


async def _pin_site(
    rt: Runtime, caller: Caller, given: PageSiteInput, will_wait: bool, *, with_drafts: bool = False
) -> Pins:
    if not will_wait:
        return Pins()
    async with rt.db.connect(caller.tenant.id) as db:
        return Shown.as_it_is(await Sites(db).get(given.site), with_drafts=with_drafts).added_to(Pins())


def _summarise_publish(given: PagePublishInput, pins: Pins) -> str:
    return f"Make version {given.version} of the site '{given.site}' live{contents(pins)}."


def _summarise_configure(given: PageConfigureInput, pins: Pins) -> str:
    steps = []
    if given.password:
        steps.append("set a new password, which visitors must give")
    elif given.cleared():
        steps.append("remove the password, so that anyone with the address can open it")
    if given.spa is not None:
        steps.append(f"answer unknown pages with {'index.html' if given.spa else 'an error'}")
    return f"Change {_the_site(given, pins)}: {', and '.join(steps)}."


def _summarise_unpublish(given: PageSiteInput, pins: Pins) -> str:
    return f"Take {_the_site(given, pins)} offline, keeping its address and versions."


def _summarise_delete(given: PageSiteInput, pins: Pins) -> str:
    return f"Delete {_the_site(given, pins)} with all its versions, and give up its address."


def _the_site(given: PageSiteInput, pins: Pins) -> str:
    if (shown := Shown.of(pins)) is None:
        return f"the site '{given.site}'"
    return f"the site '{given.site}' ({f'version {shown.live_version}' if shown.live_version else 'nothing'} is live)"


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
    pin=_pin_version,
    summarise=_summarise_publish,
    preview=preview,
    undo=undo,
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
    pin=_pin_site,
    summarise=_summarise_configure,
    undo=undo,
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
    pin=_pin_site,
    summarise=_summarise_unpublish,
    undo=undo,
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
    pin=partial(_pin_site, with_drafts=True),
    summarise=_summarise_delete,
    undo=undo,
)
