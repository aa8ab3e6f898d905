from typing import Self

from pydantic import model_validator

from capgate.capabilities.drive.changes import FilesInverse, change, joined, require_room_for, require_version
from capgate.capabilities.drive.fields import IfVersion
from capgate.capabilities.files.bundle import gather
from capgate.capabilities.files.entries import Entries
from capgate.capabilities.files.paths import FolderPath
from capgate.infra.schema import Input, Output
from capgate.runtime.artifacts.inputs import File
from capgate.runtime.artifacts.schemas import Artifact
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant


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
    async with gather(run, files=given.files, archive=given.archive) as bundle:
        names = dict.fromkeys([*(entry.path for entry in given.files or ()), *bundle.paths()])
        paths = {joined(given.folder or "", name, "input.folder"): name for name in names}
        # Only to store nothing in vain. What counts is the same check under the lock.
        async with run.rt.db.connect(run.tenant_id) as db:
            await require_version(db, paths, given.if_version)
            await require_room_for(db, paths)
        stored = await bundle.store()
    artifacts = {path: run.present(stored[name], held=True) for path, name in paths.items()}

    async def apply(tx: LockedTenant) -> tuple[DriveUploadOutput, FilesInverse]:
        await require_version(tx, paths, given.if_version)
        changes = await change(tx, run.job.id, {path: artifact.id for path, artifact in artifacts.items()})
        versions = {each.path: each.after.version for each in changes if each.after}
        files = [DriveUploaded(path=path, version=versions[path], artifact=artifacts[path]) for path in paths]
        undo = "drive.restore" if any(each.before for each in changes) else "drive.delete"
        return DriveUploadOutput(files=files), FilesInverse(capability=undo, changes=changes)

    return Write(apply)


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
    time_limit=15 * 60,
)
