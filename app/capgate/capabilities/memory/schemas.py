import unicodedata
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from capgate.capabilities.fields import Text
from capgate.infra.schema import Output
from capgate.runtime.audit.schemas import Actor

SHELF = "memory"
LONGEST = 10_000


def _tidy(tags: list[str]) -> list[str]:
    return list(dict.fromkeys(unicodedata.normalize("NFC", tag.strip()) for tag in tags))


MemoryText = Annotated[Text, Field(max_length=LONGEST)]
Tags = Annotated[list[Annotated[Text, Field(max_length=64)]], Field(max_length=20), AfterValidator(_tidy)]
MemoryId = Annotated[str, Field(min_length=1, max_length=100)]


class Memory(Output):
    id: str
    text: str
    tags: list[str]
    version: int
    job_id: str
    """The job that wrote this text."""
    actor: Actor
    agent: str | None
    updated_at: datetime
    expires_at: datetime | None
