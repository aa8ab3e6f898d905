from typing import Self

from pydantic import model_validator

from capgate.capabilities.drive.reading import files_under
from capgate.capabilities.files.bundle import gather
from capgate.capabilities.files.entries import Entries
from capgate.capabilities.files.passwords import Password, hash_password
from capgate.capabilities.files.paths import FolderPath
from capgate.capabilities.page.addresses import new_preview_label, new_site_label, url_of
from capgate.capabilities.page.changes import SiteInverse, change, go_live
from capgate.capabilities.page.fields import SiteName
from capgate.capabilities.page.linking import settle_links
from capgate.capabilities.page.records import SiteRecord, VersionRecord
from capgate.capabilities.page.repository import SiteFiles, Sites, Versions
from capgate.infra import clock
from capgate.infra.errors import Conflict, InvalidInput
from capgate.infra.ids import new_id
from capgate.infra.postgres import TenantConnection
from capgate.infra.schema import Count, Input, Output
from capgate.runtime.artifacts.holding import hold
from capgate.runtime.artifacts.inputs import File
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant


class PageDeployInput(Input):
    site: SiteName
    """Its name: letters, digits and hyphens. The first deploy makes the site."""
    files: Entries | None = None
    """Laid over `archive` and `folder`. Nothing carries over from earlier versions."""
    archive: File | None = None
    """A zip, tar or tar.gz of the site. A single wrapper folder is stripped."""
    folder: FolderPath | None = None
    """A folder on the drive that holds the site."""
    publish: bool = True
    """False makes a draft, which shows only at `preview_url` until `page.publish`."""
    spa: bool | None = None
    """Answer unknown page routes with index.html. Left out, the site keeps its setting."""
    password: Password | None = None
    """Visitors must give it. Left out, the site keeps its setting; `page.configure` removes one."""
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
    url: str
    """The site's lasting address. It shows a draft only once that is published."""
    preview_url: str
    """This version, at an unguessable address that lasts a day."""
    warnings: list[str]
    """Broken local links, and a missing index page."""


async def deploy(run: Run, given: PageDeployInput) -> Write[PageDeployOutput]:
    rt = run.rt
    async with rt.db.connect(run.tenant_id) as db:
        site = await _expected_site(db, given)  # so that a conflict does not wait for the upload
        base = None if given.folder is None else await files_under(db, given.folder, rt.settings.max_archive_files)
    async with gather(run, files=given.files, archive=given.archive, base=base) as bundle:
        if not bundle.paths():
            raise InvalidInput("There are no files to deploy.", hint="To take a site down, use page.unpublish.")
        report = await settle_links(run, bundle, spa=site.spa if given.spa is None else given.spa)
        files = await bundle.store()
    password_hash = await hash_password(given.password) if given.password else None

    async def apply(tx: LockedTenant) -> tuple[PageDeployOutput, SiteInverse]:
        site = await _expected_site(tx, given)
        version = VersionRecord(
            site_id=site.id,
            version=site.latest_version + 1,
            preview_label=new_preview_label(),
            files=len(files),
            size=sum(artifact.size for artifact in files.values()),
            spa=given.spa,
            password_hash=password_hash,
            job_id=run.job.id,
            created_at=clock.now(),
        )
        artifact_ids = {path: artifact.id for path, artifact in files.items()}
        await hold(tx, artifact_ids.values())
        await Versions(tx).add(version)
        await SiteFiles(tx).add(version, artifact_ids, report.not_utf8)
        if given.publish:
            inverse = await go_live(rt, tx, site, version)
        else:
            inverse = await change(rt, tx, site, "page.deploy", latest_version=version.version)
        output = PageDeployOutput(
            site=site.name,
            version=version.version,
            url=url_of(rt.settings, site.label),
            preview_url=url_of(rt.settings, version.preview_label),
            warnings=report.warnings,
        )
        return output, inverse

    return Write(apply)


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


DEPLOY = Capability(
    name="page.deploy",
    summary="Deploy a static website or landing page from files, markdown, an archive or a drive folder, and host it.",
    effect=Effect.PUBLISH,
    long=False,
    unit=None,
    input=PageDeployInput,
    output=PageDeployOutput,
    example={"site": "launch", "files": [{"path": "index.html", "markdown": "# Hello\n\nWe launch on Monday."}]},
    run=deploy,
    time_limit=15 * 60,
)
