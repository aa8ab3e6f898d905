from capgate.console.pages import (
    admin,
    approvals,
    audit,
    drive,
    entry,
    feedback,
    jobs,
    keys,
    memories,
    overview,
    policy,
    servers,
    sites,
    skills,
    trying,
    webhooks,
)

_OWNERS = (
    overview,
    jobs,
    approvals,
    drive,
    sites,
    memories,
    skills,
    feedback,
    servers,
    audit,
    policy,
    webhooks,
    keys,
    trying,
)
# Entry comes last, because it answers every address that no other page does.
ROUTERS = (*(module.router for module in _OWNERS), admin.router, entry.router)
