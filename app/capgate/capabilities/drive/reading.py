"""Finding files, for the drive's own capabilities and for all others."""

import difflib

from capgate.capabilities.drive.repository import Files, StoredFile, Versions, child_of, prefix_of
from capgate.capabilities.drive.sight import Sight
from capgate.capabilities.files.paths import normalise
from capgate.infra.errors import NotFound
from capgate.infra.postgres import TenantConnection
from capgate.runtime.artifacts.schemas import StoredArtifact, VersionedArtifact
from capgate.runtime.catalog.intent import PinnedFile, Pins
from capgate.runtime.context import Runtime
from capgate.runtime.policy.bounds import require_readable
from capgate.runtime.tenants.lock import read_tenant

_NAMES_COMPARED = 200


def reference(path: str) -> str:
    """As a file input names it, and so as a job's pins do."""
    return f"drive:/{path}"


async def resolve(db: TenantConnection, named: str, /) -> StoredArtifact:
    """What `drive:/path` stands for in a file input."""
    if not (path := normalise(named)):
        raise ValueError("must name a file, as in drive:/images/hero.png")
    file = await file_at(db, path)
    return VersionedArtifact(**dict(file.artifact), version=file.version)


async def file_at(db: TenantConnection, path: str, version: int | None = None) -> StoredFile:
    """The present version, or the one given, which may be of a deleted file."""
    if version is None:
        if file := await Files(db).get(path):
            return file
    elif (kept := await Versions(db).newest(path, up_to=version, most=1)) and kept[0].file.version == version:
        return kept[0].file
    elif kept or await Versions(db).newest(path, most=1):
        hint = "drive.versions lists those that are kept. Old ones expire, and the owner can purge them."
        raise NotFound(f"'{path}' has no version {version}.", hint=hint)
    raise await missing(db, path, "file")


def pinned(*files: StoredFile) -> dict[str, PinnedFile]:
    return {reference(file.path): PinnedFile(artifact_id=file.artifact.id, version=file.version) for file in files}


async def pin_file(rt: Runtime, tenant_id: str, path: str, version: int | None) -> Pins:
    async with rt.db.connect(tenant_id) as db:
        return Pins(files=pinned(await file_at(db, path, version)))


def pinned_version(pins: Pins, path: str, asked: int | None) -> int | None:
    return file.version if (file := pins.files.get(reference(path))) else asked


async def require_still_readable(db: TenantConnection, path: str) -> None:
    """The policy may have changed while the job awaited approval."""
    require_readable((await read_tenant(db)).policy, [path])


async def missing(db: TenantConnection, path: str, wanted: str = "file or folder") -> NotFound:
    """Says what is at the path instead, or that it was deleted, or else the nearest name that is in sight."""
    detail, sight = f"There is no {wanted} '{path}' on the drive.", Sight.of((await read_tenant(db)).policy)
    if not sight.shows(path):
        return NotFound(detail, hint="Paths are case-sensitive. drive.list shows those that the policy lets you read.")
    if await Files(db).a_folder_among([path]):
        return NotFound(f"{detail} That is a folder.", hint="drive.list shows the files in it.")
    if await Files(db).get(path):
        return NotFound(f"{detail} That is a file.", hint="Give the folder that it is in.")
    if await Versions(db).last_removed(path, most=1):
        return NotFound(f"{detail} It was deleted or moved.", hint="drive.restore brings it back.")
    return NotFound(
        f"{detail} {await _nearest(db, sight, path)}", hint="Paths are case-sensitive. drive.list shows them."
    )


async def _nearest(db: TenantConnection, sight: Sight, path: str) -> str:
    folder = path.rpartition("/")[0]
    while folder and not await sight.under(db, folder, most=1):  # the slip may be in a folder's name
        path, folder = folder, folder.rpartition("/")[0]
    prefix = prefix_of(folder)
    name = path.removeprefix(prefix)
    # In a large folder: its first names, and those that begin as this one does.
    paths = {
        child_of(folder, file.path)
        for start in {"", name[: len(name) // 2], name[: len(name) * 3 // 4]}
        for file in await sight.children(db, folder, after=prefix + start, most=_NAMES_COMPARED)
    }
    by_name = {each.removeprefix(prefix).casefold(): each for each in sorted(paths)}
    if nearest := difflib.get_close_matches(name.casefold(), by_name, n=1, cutoff=0.5):
        return f"Did you mean '{by_name[nearest[0]]}'?"
    return f"Nothing in '{folder or '/'}' has a name like it."
