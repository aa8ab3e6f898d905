from dataclasses import dataclass


@dataclass(frozen=True)
class Page:
    url: str
    """Where it was found, after redirects."""
    title: str
    markdown: str
    links: tuple[str, ...] = ()
    """Every http or https link in the document, menus included: absolute, in order, once each."""
    canonical: str | None = None
    noindex: bool = False
    nofollow: bool = False
    is_html: bool = False
    moved_to: str | None = None
    """Where a `meta` refresh sends the reader within a few seconds."""
    needs_script: bool = False
    """It has next to no text until a browser runs its JavaScript."""
