from fastapi import APIRouter, Response

from capgate.capabilities.page import listing
from capgate.capabilities.page.manage import PagePublishInput, PageSiteInput
from capgate.console.access import Owner, OwnerPage
from capgate.console.acting import act_and_show
from capgate.console.view import PREFIX, parse

router = APIRouter(prefix=f"{PREFIX}/sites", route_class=OwnerPage, include_in_schema=False)


@router.get("")
async def sites_page(view: Owner) -> Response:
    found = await listing.list_sites(view.rt, view.tenant.id, view.query(listing.PageListInput))
    return await view.page("owner/sites.html", sites=found.sites, next_cursor=found.next_cursor)


@router.get("/{name}")
async def site_page(view: Owner, name: str) -> Response:
    history = await listing.history_of(view.rt, view.tenant.id, view.query(listing.PageVersionsInput, site=name))
    return await view.page("owner/site.html", **history._asdict())


@router.post("/{name}/publish")
async def make_version_live(view: Owner, name: str) -> Response:
    given = parse(PagePublishInput, {"site": name, "version": view.form.get("version")})
    return await act_and_show(view, "page.publish", given.model_dump())


@router.post("/{name}/unpublish")
async def take_site_offline(view: Owner, name: str) -> Response:
    return await act_and_show(view, "page.unpublish", parse(PageSiteInput, {"site": name}).model_dump())
