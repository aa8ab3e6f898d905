import re
import unicodedata
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, Field

from capgate.capabilities.fields import Text
from capgate.infra.schema import Output
from capgate.runtime.audit.schemas import Actor

SHELF = "memory"
LONGEST = 10_000


def _tidy(tags: list[str]) -> list[str]:
    return list(dict.fromkeys(unicodedata.normalize("NFC", tag.strip()) for tag in tags))


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("is past the year 9999; for never, leave it out") from None


def is_an_id(text: str) -> bool:
    return re.fullmatch(r"mem_[0-9a-f]{30}", text) is not None


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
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
