from capgate.capabilities.web.read.capability import READ
from capgate.runtime.catalog.feature import Feature

FEATURE = Feature(capabilities=[READ])
