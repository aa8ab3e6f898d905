from collections.abc import Collection
from contextlib import suppress
from typing import Self

from pydantic import model_validator

from capgate.capabilities.drive import shown
from capgate.capabilities.drive.changes import FilesInverse, change, joined, require_room_for, require_version
from capgate.capabilities.drive.fields import IfVersion
from capgate.capabilities.drive.repository import Files, prefix_of
from capgate.capabilities.drive.undo import undo
from capgate.capabilities.files.bundle import examine, gather
from capgate.capabilities.files.diffs import changes_between
from capgate.capabilities.files.entries import Entries
from capgate.capabilities.files.paths import FolderPath
from capgate.infra.errors import GatewayError, InvalidInput
from capgate.infra.postgres import TenantConnection
from capgate.infra.schema import Input, Output
from capgate.runtime.artifacts.inputs import File
from capgate.runtime.artifacts.schemas import Artifact
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.catalog.intent import Pins, Preview, Reach
from capgate.runtime.context import Runtime
from capgate.runtime.jobs.record import JobRecord
from capgate.runtime.jobs.run import Run
from capgate.runtime.jobs.summary import named
from capgate.runtime.policy.bounds import require_writable
from capgate.runtime.tenants.lock import LockedTenant, read_tenant
from capgate.runtime.tenants.schemas import Caller


class DriveUploadInput(Input):
    files: Entries | None = None
    """Laid over `archive`, if both are given."""
    archive: File | None = None
    """A zip or tar file: an artifact id, `drive:/path`, an http(s) URL or a data URI. A lone top folder is dropped."""
    folder: FolderPath | None = None
    """Where the files go. Left out, the drive's root."""
    if_version: IfVersion | None = None
    """Fail with `conflict` unless every file written is now at this version. 0 means that it must not exist."""

    @model_validator(mode="after")
    def _has_files(self) -> Self:
        if not self.files and not self.archive:
            raise ValueError("needs files or an archive")
        return self


class DriveUploaded(Output):
    path: str
    version: int
    artifact: Artifact


class DriveUploadOutput(Output):
    files: list[DriveUploaded]
    """In the order of `files`, then the archive's by path."""


async def upload(run: Run, given: DriveUploadInput) -> Write[DriveUploadOutput]:
    pins = await run.pinned()
    async with gather(run, files=given.files, archive=given.archive) as bundle:
        names = dict.fromkeys([*(entry.path for entry in given.files or ()), *bundle.paths()])
        paths = {_path_of(given, name): name for name in names}
        # Only to store nothing in vain. What counts is the same check under the lock.
        async with run.rt.db.connect(run.tenant_id) as db:
            require_writable((await read_tenant(db)).policy, paths)
            await _require_expected(db, given, pins, paths)
            await require_room_for(db, paths)
        stored = await bundle.store()
    artifacts = {path: run.present(stored[name], held=True) for path, name in paths.items()}

    async def apply(tx: LockedTenant) -> tuple[DriveUploadOutput, FilesInverse]:
        await _require_expected(tx, given, pins, paths)
        changes = await change(tx, run.job.id, {path: artifact.id for path, artifact in artifacts.items()})
        versions = {each.path: each.after.version for each in changes if each.after}
        files = [DriveUploaded(path=path, version=versions[path], artifact=artifacts[path]) for path in paths]
        return DriveUploadOutput(files=files), FilesInverse.of(changes)

    return Write(apply)


def reach(given: DriveUploadInput) -> Reach:
    """An archive's paths are checked once it is open."""
    writes = [given.folder] if given.archive and given.folder else []
    with suppress(InvalidInput):  # too long a path, which the job will say
        writes += [_path_of(given, entry.path) for entry in given.files or ()]
    return Reach(writes=writes)


async def pin(rt: Runtime, caller: Caller, _given: DriveUploadInput, awaits_approval: bool) -> Pins:
    if not awaits_approval:
        return Pins()
    async with rt.db.connect(caller.tenant.id) as db:
        return await shown.pin(db)


def summarise(given: DriveUploadInput, _pins: Pins) -> str:
    files = given.files or []
    if len(files) == 1 and not given.archive:
        return f"Save {named('/' + prefix_of(given.folder or '') + files[0].path)} on the drive."
    parts = ["the files of an archive"] * bool(given.archive) + [shown.files_in_words(len(files))] * bool(files)
    return f"Save {' and '.join(parts)} in {named('/' + (given.folder or ''))} on the drive."


async def preview(rt: Runtime, job: JobRecord, given: DriveUploadInput, pins: Pins) -> Preview:
    try:
        async with examine(rt, job.tenant_id, files=given.files, archive=given.archive) as found:
            after = {_path_of(given, name): content for name, content in found.contents.items()}
            async with rt.db.connect(job.tenant_id) as db:
                require_writable((await read_tenant(db)).policy, after)
                await _require_expected(db, given, pins, after)
                await require_room_for(db, after)
                before = await Files(db).artifacts_at(after)
            return await changes_between(rt, job.tenant_id, before, after)
    except GatewayError as error:
        if error.retryable:
            raise
        return shown.doomed(error)


def _path_of(given: DriveUploadInput, name: str) -> str:
    return joined(given.folder or "", name, "input.folder")


async def _require_expected(db: TenantConnection, given: DriveUploadInput, pins: Pins, paths: Collection[str]) -> None:
    await shown.require_unchanged(db, pins, paths)
    await require_version(db, paths, given.if_version)


UPLOAD = Capability(
    name="drive.upload",
    summary="Save files to the drive, to keep them: write text, copy an artifact or a URL, or unpack an archive.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=DriveUploadInput,
    output=DriveUploadOutput,
    example={"folder": "launch", "files": [{"path": "plan.md", "text": "# Plan\n\nShip on Friday.\n"}]},
    run=upload,
    reach=reach,
    pin=pin,
    summarise=summarise,
    preview=preview,
    undo=undo,
    time_limit=15 * 60,
)
