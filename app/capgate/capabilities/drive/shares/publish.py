from dataclasses import replace
from datetime import datetime
from typing import Annotated

from pydantic import Field

from capgate.capabilities.drive import shown
from capgate.capabilities.drive.fields import Version
from capgate.capabilities.drive.reading import file_at, pin_file, pinned_version
from capgate.capabilities.drive.repository import StoredFile
from capgate.capabilities.drive.shares.links import link
from capgate.capabilities.drive.shares.repository import Share, Shares
from capgate.capabilities.drive.shares.undo import SharesInverse, undo
from capgate.capabilities.drive.sight import Sight
from capgate.capabilities.files import text
from capgate.capabilities.files.diffs import MOST_CHANGES, changes_between
from capgate.capabilities.files.passwords import Password, hash_password
from capgate.capabilities.files.paths import FilePath
from capgate.infra import clock
from capgate.infra.errors import Conflict, NotFound
from capgate.infra.ids import new_id
from capgate.infra.postgres import TenantConnection
from capgate.infra.schema import NOT_BOOLEAN, Input, Output
from capgate.infra.text import suggest
from capgate.runtime.artifacts import media_types
from capgate.runtime.artifacts.schemas import StoredArtifact
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.catalog.intent import Change, Pins, Preview, Reach
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.run import Run
from capgate.runtime.jobs.summary import named
from capgate.runtime.policy.bounds import require_readable
from capgate.runtime.tenants.lock import LockedTenant
from capgate.runtime.tenants.schemas import Caller

TEN_YEARS = 3650 * 24 * 3600
_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


class DriveShareInput(Input):
    path: FilePath
    """A file. The link keeps to this version of it, whatever happens to the path later."""
    version: Version | None = None
    """Left out, the present one."""
    expires_in: Annotated[int, Field(ge=1, le=TEN_YEARS), NOT_BOOLEAN] | None = None
    """Seconds. Left out, the link lasts until `drive.unshare`."""
    password: Password | None = None
    """A person gives it in a form, and a program by HTTP Basic with any user name."""


class DriveShareOutput(Output):
    url: str
    expires_at: datetime | None
    version: int


class DriveUnshareInput(Input):
    path: FilePath
    """The path that a file had when it was shared, or a folder above it. All the links made there stop."""


class DriveUnshareOutput(Output):
    path: str


async def share(run: Run, given: DriveShareInput) -> Write[DriveShareOutput]:
    pins = await run.pinned()
    async with run.rt.db.connect(run.tenant_id) as db:
        path, version, _, artifact = await _pinned_file(db, given, pins)
    content_type = await _content_type(run, given.path, artifact)
    password_hash = await hash_password(given.password) if given.password else None

    async def apply(tx: LockedTenant) -> tuple[DriveShareOutput, SharesInverse]:
        require_readable(tx.tenant.policy, [path])
        await file_at(tx, path, version)  # it may have been purged since
        expires_at = clock.after(given.expires_in) if given.expires_in else None
        new = Share(new_id("shr"), path, version, content_type, password_hash, expires_at)
        await Shares(tx).add(new)
        inverse = SharesInverse.of([new], opened=True)
        return DriveShareOutput(url=link(run.rt, new), expires_at=expires_at, version=version), inverse

    return Write(apply)


async def unshare(_run: Run, given: DriveUnshareInput) -> Write[DriveUnshareOutput]:
    async def apply(tx: LockedTenant) -> tuple[DriveUnshareOutput, SharesInverse]:
        require_readable(tx.tenant.policy, [given.path])
        if not (closed := await Shares(tx).close(given.path)):
            shared = list(filter(Sight.of(tx.tenant.policy).shows, await Shares(tx).open_paths(most=500)))
            raise NotFound(
                f"Nothing is shared at '{given.path}'. {suggest(given.path, shared) if shared else ''}".strip(),
                hint="A link stays with the path that it was made at, also after a move.",
            )
        inverse = SharesInverse.of(closed, opened=False)
        return DriveUnshareOutput(path=given.path), inverse

    return Write(apply)


async def pin_share(rt: Runtime, caller: Caller, given: DriveShareInput, awaits_approval: bool) -> Pins:
    try:
        return await pin_file(rt, caller.tenant.id, given.path, given.version)
    except NotFound:
        if awaits_approval:
            raise
        return Pins()  # the job fails, like any other on a path that is missing


def summarise_share(given: DriveShareInput, pins: Pins) -> str:
    version = pinned_version(pins, given.path, given.version)
    file = f"version {version} of " * bool(version) + named(f"/{given.path}")
    who = "with the link and its password" if given.password else "with the link"
    until = f"for {_in_words(given.expires_in)}" if given.expires_in else "until it is unshared"
    return f"Let anyone {who} open {file}, {until}."


async def preview_share(rt: Runtime, job: JobRecord, given: DriveShareInput, pins: Pins) -> Preview:
    try:
        async with rt.db.connect(job.tenant_id) as db:
            file = await _pinned_file(db, given, pins)
    except Conflict as error:
        return shown.doomed(error)
    seen = await changes_between(rt, job.tenant_id, {}, {file.path: file.artifact})
    return replace(seen, changes=[replace(change, kind="shared") for change in seen.changes])


async def preview_unshare(rt: Runtime, job: JobRecord, given: DriveUnshareInput, _pins: Pins) -> Preview:
    async with rt.db.connect(job.tenant_id) as db:
        links = await Shares(db).open_within(given.path, MOST_CHANGES + 1)
    changes = [Change(f"the link to version {each.version} of {each.path}", "removed") for each in links]
    notes = [f"Only the first {MOST_CHANGES} links are shown."] * (len(links) > MOST_CHANGES)
    return Preview(changes=changes[:MOST_CHANGES], notes=notes)


async def _pinned_file(db: TenantConnection, given: DriveShareInput, pins: Pins) -> StoredFile:
    try:
        return await file_at(db, given.path, pinned_version(pins, given.path, given.version))
    except NotFound:
        if pins.files:
            raise shown.outdated() from None
        raise


def _in_words(seconds: int) -> str:
    unit, length = next((unit, length) for unit, length in _SPANS if seconds % length == 0)
    return f"{seconds // length:,} {unit}{'s' * (seconds > length)}"


async def _content_type(run: Run, path: str, artifact: StoredArtifact) -> str:
    """Unless it is told, a browser takes UTF-8 for a legacy encoding. Any other is left to the file to declare."""
    media_type = media_types.for_path(path) if artifact.media_type == media_types.BINARY else artifact.media_type
    if media_type.startswith("text/"):
        head = await text.read_bytes(run.rt, run.tenant_id, artifact, 0, text.HEAD_BYTES)
        if text.certain_encoding(head, whole=len(head) == artifact.size) == "utf-8":
            return f"{media_type}; charset=utf-8"
    return media_type


SHARE = Capability(
    name="drive.share",
    summary="Make a public link to a file on the drive, to send to someone. It can expire, and have a password.",
    effect=Effect.PUBLISH,
    long=False,
    unit=None,
    input=DriveShareInput,
    output=DriveShareOutput,
    example={"path": "launch/plan.md", "expires_in": 86400},
    run=share,
    reach=lambda given: Reach(reads=[given.path]),
    pin=pin_share,
    summarise=summarise_share,
    preview=preview_share,
    undo=undo,
)
UNSHARE = Capability(
    name="drive.unshare",
    summary="Revoke the public links to a file on the drive.",
    effect=Effect.PUBLISH,
    long=False,
    unit=None,
    input=DriveUnshareInput,
    output=DriveUnshareOutput,
    example={"path": "launch/plan.md"},
    run=unshare,
    reach=lambda given: Reach(reads=[given.path]),
    summarise=lambda given, _: f"Stop all the public links to {named(f'/{given.path}')}.",
    preview=preview_unshare,
    undo=undo,
)
