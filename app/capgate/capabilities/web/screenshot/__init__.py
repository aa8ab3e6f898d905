"""`web.screenshot`: a picture of a page, and what is wrong with it."""

from capgate.capabilities.web.screenshot.capability import SCREENSHOT
from capgate.runtime.catalog.feature import Feature

FEATURE = Feature(capabilities=[SCREENSHOT])
