"""Input fields that several capabilities share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from capgate.infra.errors import FieldError, InvalidInput


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def offset_in(cursor: str | None) -> int:
    """Ranked results are paged by their place."""
    if cursor and not re.fullmatch("[0-9]{1,9}", cursor):
        raise InvalidInput.of(FieldError("input.cursor", "is not from a search with a query"))
    return int(cursor or 0)


Text = Annotated[str, Field(min_length=1), AfterValidator(_not_blank)]
Prompt = Annotated[Text, Field(max_length=50_000)]
AspectRatio = Annotated[str, Field(pattern=r"^[1-9][0-9]?:[1-9][0-9]?$", examples=["16:9"])]
Options = Annotated[dict[str, Any], Field(max_length=30)]
