"""The pages behind the sandbox's search results. Served only where the sandbox is on."""

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from capgate.api.access import PublicRoute
from capgate.infra.errors import NotFound
from capgate.providers.sandbox import pages

router = APIRouter(route_class=PublicRoute, include_in_schema=False)


@router.get(pages.PATH + "/{slug}")
async def sample_page(slug: str) -> Response:
    if slug not in pages.ARTICLES:
        raise NotFound("There is no such sample page.")
    return HTMLResponse(pages.html(pages.ARTICLES[slug]))
