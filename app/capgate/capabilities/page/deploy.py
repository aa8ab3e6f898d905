from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from capgate.capabilities.files.entries import Entries
from capgate.capabilities.files.passwords import Password
from capgate.capabilities.page.addresses import new_preview_label, new_site_label, url_of
from capgate.capabilities.page.building import Build, build, build_ahead, pin_folder, pinned_folder
from capgate.capabilities.page.changes import DRAFTS, PUBLISHES, SiteInverse, change, go_live, undo
from capgate.capabilities.page.fields import SiteFolder, SiteName
from capgate.capabilities.page.passwords import hash_keeping
from capgate.capabilities.page.records import DraftSettings, SiteRecord, VersionRecord
from capgate.capabilities.page.repository import SiteFiles, Sites, Versions
from capgate.capabilities.page.showing import Shown, contents, preview
from capgate.infra import clock
from capgate.infra.errors import Conflict
from capgate.infra.ids import new_id
from capgate.infra.postgres import TenantConnection
from capgate.infra.schema import Count, Input, Output
from capgate.infra.text import shorten
from capgate.runtime.artifacts.holding import hold
from capgate.runtime.artifacts.inputs import File
from capgate.runtime.catalog.capability import Act, Capability, Effect, Write
from capgate.runtime.catalog.intent import Pins, Reach
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.tenants.schemas import Caller


class PageDeployInput(Input):
    site: SiteName
    """Its name: letters, digits and hyphens. The first deploy makes the site."""
    files: Entries | None = None
    """Laid over `archive` and `folder`. Nothing carries over from earlier versions."""
    archive: File | None = None
    """A zip, tar or tar.gz of the site: an artifact id, `drive:/path`, an http(s) URL or a data URI. A lone top
    folder is dropped, unless it has no index.html and `files` or `folder` gives one."""
    folder: SiteFolder | None = None
    """A folder on the drive that holds the site. Not the root. `.env*` and `.git` are left out, as from `archive`."""
    publish: bool = True
    """False makes a draft, which shows only at `preview_url` until `page.publish`."""
    spa: bool | None = None
    """Answer unknown page routes with index.html. Left out, it follows a waiting draft, or else the site."""
    password: Password | None = None
    """Visitors must give it. Left out, it follows a waiting draft, or else the site; `page.configure` removes one."""
    if_version: Count | None = None
    """Fail with `conflict` unless this is the site's newest version, live or not. 0 for a site that is not there."""

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if not self.files and self.archive is None and self.folder is None:
            raise ValueError("needs at least one of files, archive and folder")
        return self


class PageDeployOutput(Output):
    site: str
    version: int
    published: bool
    """False for a draft, which shows only at `preview_url`."""
    url: str
    """The site's lasting address. It shows a draft only once that is published."""
    preview_url: str
    """This version, at an unguessable address that lasts a day."""
    warnings: list[str]
    """Private files that were left out, a missing index page, and links that will not work."""


async def deploy(run: Run, given: PageDeployInput) -> Write[PageDeployOutput]:
    rt, pins = run.rt, await run.pinned()
    shown = Shown.of(pins)
    async with rt.db.connect(run.tenant_id) as db:
        site = await _expected_site(db, given)  # so that a conflict does not wait for the upload
        waiting = await Versions(db).waiting_settings(site)
        approved = await Build.pinned(db, pins) if shown else None
        base = None if shown else await pinned_folder(db, given.folder, pins.files)
    built = approved or await build(run, base, given.archive, given.files, spa=_outcome(given, site, waiting).spa)
    known = site.password_hash, waiting.password_hash
    password_hash = await hash_keeping(given.password, *known) if given.password else None

    async def apply(tx: LockedTenant) -> tuple[PageDeployOutput, SiteInverse]:
        site = await _expected_site(tx, given)
        waiting = await Versions(tx).waiting_settings(site)
        if shown:
            shown.require_still(_outcome(given, site, waiting))
        version = VersionRecord(
            site_id=site.id,
            version=site.versions_made + 1,
            preview_label=new_preview_label(),
            files=len(built.files),
            size=sum(artifact.size for artifact in built.files.values()),
            spa=waiting.spa if given.spa is None else given.spa,
            password_hash=password_hash or waiting.password_hash,
            withdrawn=True,  # until the change below, whose inverse then makes it so again
            job_id=run.job.id,
            created_at=clock.now(),
        )
        artifact_ids = {path: artifact.id for path, artifact in built.files.items()}
        await hold(tx, artifact_ids.values())
        await Versions(tx).add(version)
        await SiteFiles(tx).add(version, artifact_ids, set(built.not_utf8))
        if given.publish:
            inverse = await go_live(run, tx, site, version)
        else:
            inverse = await change(run, tx, site, DRAFTS, latest_version=version.version)
        output = PageDeployOutput(
            site=site.name,
            version=version.version,
            published=given.publish,
            url=url_of(rt.settings, site.label),
            preview_url=url_of(rt.settings, version.preview_label),
            warnings=list(built.warnings),
        )
        return output, inverse

    return Write(apply)


async def _judged_as(rt: Runtime, tenant_id: str, given: PageDeployInput) -> Sequence[Act]:
    return _acts(publish=given.publish)


def _acts(*, publish: bool) -> Sequence[Act]:
    return [Act(DEPLOY.name, Effect.PUBLISH), PUBLISHES] if publish else [DRAFTS]


async def _pin(rt: Runtime, caller: Caller, given: PageDeployInput, will_wait: bool) -> Pins:
    async with rt.db.connect(caller.tenant.id) as db:
        folder = await pin_folder(db, given.folder, rt.settings.max_archive_files) if given.folder else {}
        if not will_wait:
            return Pins(files=folder)
        site = await _expected_site(db, given)
        shown = _outcome(given, site, await Versions(db).waiting_settings(site))
        base = await pinned_folder(db, given.folder, folder)
    pins = shown.added_to(await build_ahead(rt, caller, base, given.archive, given.files, spa=shown.spa))
    pins.files |= folder
    return pins


def _summarise(given: PageDeployInput, pins: Pins) -> str:
    shown = Shown.of(pins)
    site = f"the {'new ' if shown and not shown.site_id else ''}site '{given.site}'"
    source = f" from the drive's folder '{shorten(given.folder)}'" if given.folder else ""
    if given.publish:
        return f"Publish {site}{source}{contents(pins)}."
    return f"Save a draft of {site}{source}{contents(pins)}, which shows only at its preview address."


def _outcome(given: PageDeployInput, site: SiteRecord, waiting: DraftSettings) -> Shown:
    brought = waiting if given.spa is None else waiting.model_copy(update={"spa": given.spa})
    return Shown.with_version(site, brought, gives_password=given.password is not None)


async def _expected_site(db: TenantConnection, given: PageDeployInput) -> SiteRecord:
    """The site, or a new one that is not saved yet."""
    name, now = given.site, clock.now()
    new = SiteRecord(id=new_id("site"), name=name, label=new_site_label(name), created_at=now, updated_at=now)
    site = await Sites(db).find(name) or new
    if given.if_version not in (None, site.latest_version):
        state = "does not exist" if site is new else f"has {site.latest_version} as its newest version"
        hint = "Look at page.versions, then deploy again with the newest as if_version, or 0 for a new site."
        raise Conflict(f"if_version is {given.if_version}, but the site '{name}' {state}.", hint=hint)
    return site


DEPLOY: Capability[PageDeployInput, PageDeployOutput] = Capability(
    name="page.deploy",
    summary="Deploy a static website or landing page from files, markdown, an archive or a drive folder, and host it.",
    effect=Effect.PUBLISH,
    long=False,
    unit=None,
    input=PageDeployInput,
    output=PageDeployOutput,
    example={"site": "launch", "files": [{"path": "index.html", "markdown": "# Hello\n\nWe launch on Monday."}]},
    run=deploy,
    reach=lambda given: Reach(reads=[given.folder] if given.folder else []),
    judged_as=_judged_as,
    ways=lambda _: [_acts(publish=False), _acts(publish=True)],
    pin=_pin,
    summarise=_summarise,
    preview=preview,
    undo=undo,
    time_limit=15 * 60,
)
