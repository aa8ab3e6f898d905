from typing import Annotated

from fastapi import APIRouter, Path, Query

from capgate.api.access import Rt, TenantRoute
from capgate.infra.schema import Page
from capgate.runtime.catalog import describe
from capgate.runtime.catalog.describe import CapabilityDetail, CapabilityQuery, CapabilitySummary

router = APIRouter(prefix="/v1/capabilities", route_class=TenantRoute, tags=["capabilities"])


@router.get("")
async def list_capabilities(rt: Rt, query: Annotated[CapabilityQuery, Query()]) -> Page[CapabilitySummary]:
    """Those that this gateway can run, best match first."""
    return describe.search(rt.catalog, query)


@router.get("/{name}")
async def get_capability(rt: Rt, name: Annotated[str, Path(examples=["image.generate"])]) -> CapabilityDetail:
    """All that is needed to call it: schemas, an example, and its models with their prices and options."""
    return describe.describe(rt.catalog, name)
