"""Where a job may reach: the policy's domains and drive paths, held against what an input names."""

from contextlib import suppress

from yarl import URL

from capgate.infra.schema import Input
from capgate.runtime.artifacts.inputs import FileInput, find_in, is_url, path_in
from capgate.runtime.catalog.capability import AnyCapability
from capgate.runtime.catalog.intent import Reach
from capgate.runtime.context import Runtime
from capgate.runtime.policy.domains import require_domain, require_host
from capgate.runtime.policy.paths import readable_prefixes, require_readable, require_writable
from capgate.runtime.tenants.schemas import Tenant

__all__ = ["readable_prefixes", "require_host", "require_readable", "require_within", "require_writable"]


def require_within(
    rt: Runtime, tenant: Tenant, capability: AnyCapability, given: Input, webhook_url: str | None
) -> None:
    """Call it before file inputs are looked up, so that a refusal does not tell which files exist."""
    policy = tenant.policy
    reach = capability.reach(given) if capability.reach else Reach()
    files = [file for _, file in find_in(given, FileInput)]
    for url in (*reach.urls, *filter(is_url, files)):
        require_host(rt, policy, url)
    if webhook_url:
        require_domain(policy, URL(webhook_url))
    for file in files:
        if (path := path_in(rt, file)) is not None:
            with suppress(ValueError):  # not a path, which looking it up will say
                require_readable(policy, [path])
    require_readable(policy, reach.reads)
    require_writable(policy, reach.writes)
