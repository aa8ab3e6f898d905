"""Input fields that the `page` capabilities share."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from capgate.capabilities.files.paths import FolderPath

LONGEST_NAME = 50  # with a hyphen and the random part, the 63 characters of a DNS label


def _fits_a_host(name: str) -> str:
    """Host names know no case, so neither do site names."""
    nearest = "-".join(re.findall(r"[a-z0-9]+", name.lower()))
    if not name.isascii() or nearest != name.lower():
        raise ValueError(
            "becomes part of a host name, so it takes only ASCII letters, digits and single hyphens between them, "
            f"as in '{nearest or 'my-site'}'"
        )
    return nearest


def _not_the_root(folder: str) -> str:
    if not folder:
        raise ValueError("is the drive's root, which would publish the whole drive; name a folder, or leave it out")
    return folder


SiteFolder = Annotated[FolderPath, AfterValidator(_not_the_root)]
SiteName = Annotated[
    str, Field(min_length=1, max_length=LONGEST_NAME, examples=["launch"]), AfterValidator(_fits_a_host)
]
