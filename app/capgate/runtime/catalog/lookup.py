"""Finding a capability by its name: a built-in one, or one of the tenant's own."""

from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.context import Runtime


async def capability(rt: Runtime, tenant_id: str, name: str) -> AnyCapability:
    """Else `NotFound`, with the nearest name."""
    if name not in rt.catalog.capabilities:
        for feature in rt.features:
            for prefix, find in feature.families.items():
                if name.startswith(prefix):
                    return await find(rt, tenant_id, name)
    return rt.catalog.capability(name)
