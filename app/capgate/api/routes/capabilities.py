from typing import Annotated

from fastapi import APIRouter, Path, Query

from capgate.api.access import CurrentCaller, Rt, TenantRoute
from capgate.infra.schema import Page
from capgate.runtime.catalog import finding
from capgate.runtime.catalog.describe import CapabilityDetail, CapabilityQuery, CapabilitySummary

router = APIRouter(prefix="/v1/capabilities", route_class=TenantRoute, tags=["capabilities"])


@router.get("")
async def list_capabilities(
    rt: Rt, caller: CurrentCaller, query: Annotated[CapabilityQuery, Query()]
) -> Page[CapabilitySummary]:
    """Built-in capabilities, mounted tools and active skills, best match first, less what the policy denies."""
    return await finding.search(rt, caller.tenant, query)


@router.get("/{name}")
async def get_capability(
    rt: Rt, caller: CurrentCaller, name: Annotated[str, Path(examples=["image.generate"])]
) -> CapabilityDetail:
    """All that is needed to call it: schemas, an example, and its models with their prices and options."""
    return await finding.in_full(rt, caller.tenant, name)
