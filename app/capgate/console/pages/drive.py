"""The drive, all of it: the policy's paths limit jobs, and looking here is no job."""

from fastapi import APIRouter, Response

from capgate.capabilities.drive.fields import IfVersion, Version
from capgate.capabilities.drive.listing import DriveListInput, DriveVersionsInput, folder_page, versions_page
from capgate.capabilities.drive.read import DriveReadInput
from capgate.capabilities.drive.reading import file_at, missing
from capgate.capabilities.drive.repository import Files, Versions
from capgate.capabilities.drive.shares.links import link
from capgate.capabilities.drive.shares.repository import Shares
from capgate.capabilities.drive.sight import Sight
from capgate.capabilities.files import text
from capgate.capabilities.files.paths import FilePath
from capgate.console.access import Owner, OwnerPage
from capgate.console.acting import act_and_show
from capgate.console.view import PREFIX, parse
from capgate.infra.postgres import TenantConnection
from capgate.infra.schema import Input

router = APIRouter(prefix=f"{PREFIX}/drive", route_class=OwnerPage, include_in_schema=False)

_ENTRIES_SHOWN = 100
_VERSIONS_SHOWN = 25
_CHARACTERS_SHOWN = 10_000


class _Target(Input):
    file: FilePath
    version: Version | None = None
    if_version: IfVersion | None = None
    """As the page showed it, so that a stale page changes nothing."""


@router.get("")
async def drive_page(view: Owner) -> Response:
    asked = view.query(DriveListInput, limit=_ENTRIES_SHOWN, recursive=False)
    path = asked.path or ""
    async with view.rt.db.connect(view.tenant.id) as db:
        listing = None if await _is_file(db, path) else await folder_page(view.rt, db, asked, Sight())
        shared = await Shares(db).open_among([file.path for file in listing.files]) if listing else set()
    if listing is None:
        return await _file_page(view, path)
    return await view.page("owner/drive.html", at=path, listing=listing, shared=shared)


@router.post("/restore")
async def restore_version(view: Owner) -> Response:
    return await _run(view, "drive.restore", "version", "if_version")


@router.post("/delete")
async def delete_file(view: Owner) -> Response:
    return await _run(view, "drive.delete", "if_version")


@router.post("/unshare")
async def stop_sharing(view: Owner) -> Response:
    return await _run(view, "drive.unshare")


async def _is_file(db: TenantConnection, path: str) -> bool:
    """Or was one, and no folder has its name now."""
    return bool(path and await Versions(db).newest(path, most=1) and not await Files(db).a_folder_among([path]))


async def _file_page(view: Owner, path: str) -> Response:
    rt, asked = view.rt, view.query(DriveReadInput)
    async with rt.db.connect(view.tenant.id) as db:
        history = await versions_page(rt, db, view.query(DriveVersionsInput, limit=_VERSIONS_SHOWN))
        if not (kept := await Versions(db).newest(path, most=1)):
            raise await missing(db, path)
        newest = kept[0]
        shown = await file_at(db, path, asked.version) if asked.version else newest.file
        links = await Shares(db).open_at(path)
    start, more = await text.read_piece(rt, view.tenant.id, shown.artifact, 0, _CHARACTERS_SHOWN)
    return await view.page(
        "owner/drive_file.html",
        at=path,
        present=0 if newest.replaced_at else newest.file.version,
        shown=shown,
        file=rt.links.present(view.tenant.id, shown.artifact).model_copy(update={"name": path.rpartition("/")[2]}),
        start=start,
        is_cut=more is not None,
        history=history,
        links=[(share, link(rt, share)) for share in links],
    )


async def _run(view: Owner, capability: str, *numbers: str) -> Response:
    target = parse(_Target, {name: view.form.get(name) for name in ("file", *numbers)})
    return await act_and_show(view, capability, {"path": target.file, **target.model_dump(include=set(numbers))})
