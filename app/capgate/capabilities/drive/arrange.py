"""Move, delete and restore. Each takes a file or a whole folder, and none copies a byte."""

from collections.abc import Sized
from typing import Self

from pydantic import model_validator

from capgate.capabilities.drive.changes import FilesInverse, change, joined, require_version
from capgate.capabilities.drive.fields import IfVersion, Version
from capgate.capabilities.drive.reading import file_at, missing
from capgate.capabilities.drive.repository import Files, FileState, Versions
from capgate.capabilities.files.paths import FilePath
from capgate.infra.errors import Conflict, NotFound, TooLarge
from capgate.infra.schema import Input, Output
from capgate.runtime.catalog.capability import Capability, Effect, Write
from capgate.runtime.jobs.run import Run
from capgate.runtime.tenants.lock import LockedTenant

# The job lists every path, and the tenant's other jobs wait while it writes them.
MOST_FILES = 50_000
TIME_LIMIT = 5 * 60


class _OneTarget(Input):
    path: FilePath
    """A file or a folder."""
    if_version: IfVersion | None = None
    """Fail with `conflict` unless the file, or each one in the folder, is now at this version. 0 means no file."""


class DriveMoveInput(_OneTarget):
    to: FilePath
    """Its whole new path, name included. A folder merges into one that exists; no file is ever overwritten."""

    @model_validator(mode="after")
    def _goes_elsewhere(self) -> Self:
        if f"{self.to}/".startswith(f"{self.path}/"):
            raise ValueError("to must not be path itself, or lie inside it")
        return self


class DriveDeleteInput(_OneTarget):
    pass


class DriveRestoreInput(_OneTarget):
    version: Version | None = None
    """Of a file. Left out: the version before the present one, or what the latest delete took from this path."""


class DrivePathsOutput(Output):
    paths: list[str]
    """Every file concerned. After a move, their new paths."""


Applied = tuple[DrivePathsOutput, FilesInverse]


async def move(run: Run, given: DriveMoveInput) -> Write[DrivePathsOutput]:
    async def apply(tx: LockedTenant) -> Applied:
        leaving = await _files_of(tx, given)
        arriving = {
            joined(given.to, path.removeprefix(given.path), "input.to"): state.artifact_id
            for path, state in leaving.items()
        }
        if taken := await Files(tx).states(arriving.keys() - leaving.keys()):
            raise Conflict(f"There is already a file '{min(taken)}'.", hint="Delete it first, or use another name.")
        changes = await change(tx, run.job.id, dict.fromkeys(leaving) | arriving)
        return DrivePathsOutput(paths=list(arriving)), FilesInverse(capability="drive.move", changes=changes)

    return Write(apply)


async def delete(run: Run, given: DriveDeleteInput) -> Write[DrivePathsOutput]:
    async def apply(tx: LockedTenant) -> Applied:
        leaving = await _files_of(tx, given)
        changes = await change(tx, run.job.id, dict.fromkeys(leaving))
        return DrivePathsOutput(paths=list(leaving)), FilesInverse(capability="drive.restore", changes=changes)

    return Write(apply)


async def restore(run: Run, given: DriveRestoreInput) -> Write[DrivePathsOutput]:
    async def apply(tx: LockedTenant) -> Applied:
        returning = await _to_restore(tx, given.path, given.version)
        await require_version(tx, returning, given.if_version)
        changes = await change(tx, run.job.id, returning)
        undo = "drive.restore" if any(each.before for each in changes) else "drive.delete"
        return DrivePathsOutput(paths=list(returning)), FilesInverse(capability=undo, changes=changes)

    return Write(apply)


async def _files_of(tx: LockedTenant, given: _OneTarget) -> dict[str, FileState]:
    states = await Files(tx).states_at_or_inside(given.path, most=MOST_FILES + 1)
    if not states:
        raise await missing(tx, given.path)
    _require_few_enough(given.path, states)
    await require_version(tx, states, given.if_version)
    return states


async def _to_restore(tx: LockedTenant, path: str, version: int | None) -> dict[str, str]:
    if version is not None:
        return {path: (await file_at(tx, path, version)).artifact.id}
    hint = "Old versions and deleted files expire, and the owner can purge them."
    if present := await Files(tx).get(path):
        if earlier := await Versions(tx).newest(path, up_to=present.version - 1, most=1):
            return {path: earlier[0].file.artifact.id}
        raise NotFound(f"No earlier version of '{path}' is kept.", hint=hint)
    if removed := await Versions(tx).last_removed(path, most=MOST_FILES + 1):
        _require_few_enough(path, removed)
        return removed
    if await Files(tx).a_folder_among([path]):
        raise NotFound(f"No deleted file is kept in the folder '{path}'.", hint=hint)
    raise await missing(tx, path)


def _require_few_enough(folder: str, files: Sized) -> None:
    if len(files) > MOST_FILES:
        hint = "Take its subfolders or files one at a time."
        raise TooLarge(f"The folder '{folder}' has more than the {MOST_FILES:,} files that one job changes.", hint=hint)


MOVE = Capability(
    name="drive.move",
    summary="Move or rename a file or folder on the drive.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=DriveMoveInput,
    output=DrivePathsOutput,
    example={"path": "launch/plan.md", "to": "archive/plan.md"},
    run=move,
    time_limit=TIME_LIMIT,
)
DELETE = Capability(
    name="drive.delete",
    summary="Delete a file or folder from the drive. It can be restored for as long as old versions are kept.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=DriveDeleteInput,
    output=DrivePathsOutput,
    example={"path": "launch/plan.md"},
    run=delete,
    time_limit=TIME_LIMIT,
)
RESTORE = Capability(
    name="drive.restore",
    summary="Bring back a deleted file or folder on the drive, or roll a file back to an earlier version.",
    effect=Effect.WRITE,
    long=False,
    unit=None,
    input=DriveRestoreInput,
    output=DrivePathsOutput,
    example={"path": "launch/plan.md", "version": 1},
    run=restore,
    time_limit=TIME_LIMIT,
)
