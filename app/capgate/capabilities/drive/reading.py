"""Finding files, for the drive's own capabilities and for all others."""

import difflib

from capgate.capabilities.drive.repository import Files, StoredFile, Versions, prefix_of
from capgate.capabilities.files.paths import normalise
from capgate.infra.errors import NotFound, TooLarge
from capgate.infra.postgres import TenantConnection
from capgate.runtime.artifacts.schemas import StoredArtifact

_NAMES_COMPARED = 200


async def resolve(db: TenantConnection, reference: str, /) -> StoredArtifact:
    """What `drive:/path` stands for in a file input."""
    if not (path := normalise(reference)):
        raise ValueError("must name a file, as in drive:/images/hero.png")
    return (await file_at(db, path)).artifact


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


async def files_under(db: TenantConnection, folder: str, most: int) -> dict[str, StoredArtifact]:
    """By their paths within it. `NotFound` if there is no such folder, and `TooLarge` past `most` files."""
    files = await Files(db).under(folder, most=most + 1)
    if not files and folder:
        raise await missing(db, folder, "folder")
    if len(files) > most:
        raise TooLarge(f"The folder '{folder or '/'}' holds more than the limit of {most:,} files.")
    return {file.path.removeprefix(prefix_of(folder)): file.artifact for file in files}


def child_of(folder: str, path: str) -> str:
    """The file or subfolder, directly in `folder`, that `path` is or lies in."""
    prefix = prefix_of(folder)
    return prefix + path.removeprefix(prefix).partition("/")[0]


async def missing(db: TenantConnection, path: str, wanted: str = "file or folder") -> NotFound:
    """Says what is at the path instead, or that it was deleted, or else the nearest name."""
    detail = f"There is no {wanted} '{path}' on the drive."
    if await Files(db).a_folder_among([path]):
        return NotFound(f"{detail} That is a folder.", hint="drive.list shows the files in it.")
    if await Files(db).get(path):
        return NotFound(f"{detail} That is a file.", hint="Give the folder that it is in.")
    if await Versions(db).last_removed(path, most=1):
        return NotFound(f"{detail} It was deleted or moved.", hint="drive.restore brings it back.")
    return NotFound(f"{detail} {await _nearest(db, path)}", hint="Paths are case-sensitive. drive.list shows them.")


async def _nearest(db: TenantConnection, path: str) -> str:
    files, folder = Files(db), path.rpartition("/")[0]
    while folder and not await files.a_folder_among([folder]):  # the slip may be in a folder's name
        path, folder = folder, folder.rpartition("/")[0]
    prefix = prefix_of(folder)
    name = path.removeprefix(prefix)
    # In a large folder: its first names, and those that begin as this one does.
    paths = {
        child_of(folder, file.path)
        for start in {"", name[: len(name) // 2], name[: len(name) * 3 // 4]}
        for file in await files.children(folder, after=prefix + start, most=_NAMES_COMPARED)
    }
    by_name = {each.removeprefix(prefix).casefold(): each for each in sorted(paths)}
    if nearest := difflib.get_close_matches(name.casefold(), by_name, n=1, cutoff=0.5):
        return f"Did you mean '{by_name[nearest[0]]}'?"
    return f"Nothing in '{folder or '/'}' has a name like it."
