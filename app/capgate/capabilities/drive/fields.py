from typing import Annotated

from pydantic import Field

from capgate.infra.schema import Count

LAST_VERSION = 2**31 - 1

Version = Annotated[Count, Field(ge=1, le=LAST_VERSION)]
IfVersion = Annotated[Count, Field(le=LAST_VERSION)]
