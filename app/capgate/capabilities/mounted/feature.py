from capgate.capabilities.mounted import calling, listing
from capgate.capabilities.mounted.schemas import PREFIX
from capgate.runtime.catalog.feature import Feature

FEATURE = Feature(families={PREFIX: calling.find}, loops=[listing.list_for_ever])
