from capgate.capabilities.memory import deleting, moving, saving, searching
from capgate.runtime.catalog.feature import Feature

FEATURE = Feature(
    capabilities=[saving.SAVE, searching.SEARCH, deleting.DELETE, moving.EXPORT, moving.IMPORT],
    chores=[deleting.drop_expired],
)
