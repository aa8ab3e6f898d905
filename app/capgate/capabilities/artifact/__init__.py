"""Artifacts for an agent that has no key of its own to call their routes with."""

from capgate.capabilities.artifact import read, upload_links
from capgate.runtime.catalog.feature import Feature

FEATURE = Feature(capabilities=[read.READ, upload_links.UPLOAD_LINK])
