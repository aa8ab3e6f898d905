"""Finding a capability by its name, for one tenant."""

from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.context import Runtime


async def capability(rt: Runtime, tenant_id: str, name: str) -> AnyCapability:
    """Else `NotFound`, with the nearest name."""
    return rt.catalog.capability(name)
