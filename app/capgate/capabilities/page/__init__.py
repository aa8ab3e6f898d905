"""Static sites: versions that never change, one of them live, each site on a host of its own."""

from capgate.capabilities.page import deploy, listing, manage, retention
from capgate.capabilities.page.serving import SiteHost
from capgate.runtime.catalog.feature import Feature

FEATURE = Feature(
    capabilities=[
        deploy.DEPLOY,
        manage.PUBLISH,
        manage.CONFIGURE,
        manage.UNPUBLISH,
        manage.DELETE,
        listing.LIST,
        listing.VERSIONS,
    ],
    hosts=[SiteHost()],
    chores=[retention.expire],
    purge=retention.purge,
)
