from capgate.capabilities.skill import changes, listing, managing, reading, running, saving
from capgate.runtime.catalog.feature import Feature

FEATURE = Feature(
    capabilities=[
        saving.SAVE,
        running.TEST,
        managing.ACTIVATE,
        managing.DELETE,
        reading.LIST,
        reading.GET,
        running.RUN,
    ],
    chores=[changes.drop_old],
    describes=listing.in_full,
    purge=changes.purge,
)
