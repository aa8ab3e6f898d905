"""The one way that files change. Upload, move, delete and restore each say what every path should hold."""

from collections.abc import Collection, Iterable, Mapping

from pydantic import BaseModel

from capgate.capabilities.drive.repository import Counters, Files, FileState, Versions
from capgate.capabilities.files.paths import normalise
from capgate.infra import clock
from capgate.infra.errors import Conflict, FieldError, InvalidInput
from capgate.infra.postgres import TenantConnection
from capgate.infra.text import shorten
from capgate.runtime.artifacts.holding import hold
from capgate.runtime.catalog.capability import Inverse
from capgate.runtime.tenants.lock import LockedTenant


class FileAt(BaseModel):
    version: int
    artifact_id: str


class FileChange(BaseModel):
    """None where there is no file."""

    path: str
    before: FileAt | None
    after: FileAt | None


class FilesInverse(Inverse):
    changes: list[FileChange]


async def change(tx: LockedTenant, job_id: str, wanted: Mapping[str, str | None]) -> list[FileChange]:
    """Give each path its artifact as a new version, or for None, take its file away. What it had becomes history."""
    files, versions, now = Files(tx), Versions(tx), clock.now()
    if before := await files.states(wanted):
        await versions.retire(before, now)
        await files.remove(before)
    after: dict[str, FileState] = {}
    if written := {path: artifact_id for path, artifact_id in wanted.items() if artifact_id}:
        numbers = await Counters(tx).advance(written)
        after = {path: FileState(numbers[path], artifact_id) for path, artifact_id in written.items()}
        await hold(tx, written.values())
        await versions.add(after, job_id, now)
        await files.add(after, now)
        # Last, because a move may itself clear the way. Raising rolls all of this back.
        await require_room_for(tx, after.keys() - before.keys())
    return [FileChange(path=path, before=_at(before.get(path)), after=_at(after.get(path))) for path in sorted(wanted)]


async def require_room_for(db: TenantConnection, paths: Collection[str]) -> None:
    """A name is a file or a folder, never both."""
    hint = "Use another name, or first move or delete what is in the way."
    if paths and (folder := await Files(db).a_folder_among(paths)):
        raise Conflict(f"'{folder}' is a folder, so it cannot also be a file.", hint=hint)
    if (folders := _folders_of(paths)) and (in_the_way := await Files(db).states(folders)):
        raise Conflict(f"'{min(in_the_way)}' is a file, so it cannot also be a folder.", hint=hint)


async def require_version(db: TenantConnection, paths: Collection[str], expected: int | None) -> None:
    """Every one of them must be at that version, where 0 stands for no file."""
    if expected is None:
        return
    states = await Files(db).states(paths)
    for path in paths:
        present = states[path].version if path in states else 0
        if present != expected:
            found = f"is at version {present}" if present else "does not exist (version 0)"
            hint = "Read it again with drive.read, redo your change on that, and send its version as if_version."
            raise Conflict(f"'{path}' {found}, but if_version is {expected}.", hint=hint)


def _at(state: FileState | None) -> FileAt | None:
    return FileAt(version=state.version, artifact_id=state.artifact_id) if state else None


def _folders_of(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        folder = path
        while (folder := folder.rpartition("/")[0]) and folder not in folders:
            folders.add(folder)
    return folders


def joined(folder: str, relative: str, field: str) -> str:
    """Two paths that are each within the limits may not be so together."""
    try:
        return normalise(f"{folder}/{relative}")
    except ValueError as error:
        raise InvalidInput.of(FieldError(field, f"with '{shorten(relative)}' in it, the path {error}")) from None
