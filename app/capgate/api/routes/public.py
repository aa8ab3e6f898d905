"""Addresses on the API's origin that need no key, because each carries its own proof. A `Host` answers visits."""

from fastapi import APIRouter, Request, Response

from capgate.api.access import PublicRoute, Rt
from capgate.api.parsing import declared_length
from capgate.api.visits import answer_visitor, visit_of
from capgate.capabilities.artifact import upload_links
from capgate.runtime.artifacts.schemas import Artifact

router = APIRouter(route_class=PublicRoute, include_in_schema=False)
sandbox = APIRouter(route_class=PublicRoute, include_in_schema=False)


# In the first two, the last part of the path is only there to name the saved file.
@router.api_route("/files/{tenant_id}/{artifact_id}/{name}", methods=["GET", "HEAD"], name="follow_link")
@router.api_route("/shares/{share_id}/{name}", methods=["GET", "HEAD", "POST"], name="open_share")
@sandbox.get("/sandbox/pages/{slug}", name="sample_page")
async def visit(rt: Rt, request: Request) -> Response:
    return await answer_visitor(rt, request, rt.settings.public_url)


@router.put("/uploads/{tenant_id}/{artifact_id}", status_code=201)
async def upload_through_link(rt: Rt, request: Request) -> Artifact:
    link, content_type = (await visit_of(request, rt.settings.public_url)).url, request.headers.get("content-type")
    return await upload_links.receive(
        rt, link, request.stream(), content_type=content_type, declared_size=declared_length(request)
    )
