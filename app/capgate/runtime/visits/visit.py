"""A request for one of the gateway's own addresses, and the reply, in no framework's terms.

So one `Host` serves both a visitor who comes through the API's port and a job that fetches the address from inside.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from yarl import URL

if TYPE_CHECKING:
    from capgate.runtime.context import Runtime


@dataclass(frozen=True)
class Visit:
    url: URL
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    """With names in lower case."""
    body: bytes = b""
    tenant_id: str | None = None
    """The tenant whose job is fetching it. None for a visitor from outside."""


@dataclass(frozen=True)
class StoredBody:
    tenant_id: str
    artifact_id: str
    span: range | None = None


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | StoredBody = b""


class Host(Protocol):
    def serves(self, rt: "Runtime", url: URL) -> bool: ...

    async def answer(self, rt: "Runtime", visit: Visit) -> Reply: ...
