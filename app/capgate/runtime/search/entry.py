from dataclasses import dataclass, field
from typing import Any

from capgate.runtime.search import words

CATALOG = "catalog"
"""The shelf that is searched together with the built-in capabilities. Its cards are `CapabilitySummary`s."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    id: str
    """Unique on its shelf."""
    source: str = ""
    """Where it comes from, as a query might name that. The entries of one source come and go together."""
    title: str = ""
    """A name, in any spelling: `getUserProfile`."""
    text: str
    details: str = ""
    """Words that count for less, such as a tool's parameters."""
    card: dict[str, Any] = field(default_factory=dict)
    """The little that a list of results shows of it. It is kept in memory with the index."""

    @property
    def meaning(self) -> str:
        """What is embedded."""
        return f"{words.spaced(self.title)}: {self.text} {self.details}".removeprefix(": ").strip()
