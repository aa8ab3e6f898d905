import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, SecretStr

from capgate.infra.http import HttpUrl
from capgate.infra.schema import Input, Output, omitted_when_null

PREFIX = "mcp."
_OURS = (
    "host",
    "content-length",
    "content-type",
    "accept",
    "connection",
    "transfer-encoding",
    "mcp-session-id",
    "mcp-protocol-version",
)


def _fit_to_send(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,100}", name):
            raise ValueError("has a name that is not an HTTP header's")  # it may be a secret, pasted in the wrong place
        if name.lower() in _OURS:
            raise ValueError(f"{name} is set by the gateway; leave it out")
        if not re.fullmatch(r"[ -~\t]{0,8192}", value.get_secret_value().strip()):
            raise ValueError(f"the value of {name} must be one line of ASCII, of at most 8,192 characters")
    return headers


ToolPatterns = Annotated[list[Annotated[str, Field(min_length=1, max_length=200)]], Field(max_length=1000)]


class NewServer(Input):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$", examples=["wiki"])
    """Its tools become `mcp.<name>.<tool>`."""
    url: HttpUrl
    """Its streamable HTTP endpoint."""
    headers: Annotated[dict[str, SecretStr], Field(max_length=20), AfterValidator(_fit_to_send)] | None = None
    """Sent with every request. They are stored encrypted, and never shown again."""
    include: ToolPatterns | None = None
    """The tools to offer, by name or with `*`. Left out, all of them."""
    read_only: ToolPatterns | None = None
    """The tools whose effect is `read`. All others are `external`, whatever the server says of them."""


class Server(Output):
    name: str
    url: str
    status: Literal["indexing", "ready", "error"]
    tools: int
    """How many it offers."""
    include: list[str] | None
    read_only: list[str]
    error: str | None = omitted_when_null()
    """Why its tools could not be read. Those that were read before are still offered."""
    warnings: list[str]
    """Tools that were left out or mended, and patterns that match nothing."""
    listed_at: datetime | None
    created_at: datetime


class MountedTool(BaseModel):
    short_name: str
    name: str
    description: str
    input_schema: dict[str, Any]
    is_read_only: bool
