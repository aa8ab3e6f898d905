"""What an agent can do. Each capability is one declaration, in one module."""

from capgate.capabilities import image, video
from capgate.capabilities.web import search
from capgate.runtime.catalog.capability import AnyCapability

BUILT_IN: tuple[AnyCapability, ...] = (image.GENERATE, video.GENERATE, search.SEARCH)
