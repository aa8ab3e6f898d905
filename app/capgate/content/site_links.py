"""The links in a site's text files: those to its own paths, and those to artifacts, signed or not."""

import codecs
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

_HERE = "site.invalid"  # stands for the site's own host while links are resolved
_LONGEST_LINK = 4096
_ADDRESS_ATTRIBUTES = {
    "href": {"a", "area", "link", "image", "use"},
    "src": {"img", "script", "iframe", "source", "video", "audio", "track", "embed", "input"},
    "poster": {"video"},
    "data": {"object"},
}
_SRCSET = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|[^,]*+)")
# Comments and strings are matched too, so that what they hold is passed over.
_CSS = re.compile(
    r"""/\*.*?(?:\*/|\Z)
      | (?:url\(|@import)\s*+(?:"([^"\n]*+)"|'([^'\n]*+)')
      | url\(\s*+([^\s"'()]++)\s*+\)
      | "[^"\n]*+" | '[^'\n]*+'""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_SLASH = r"\\?/"  # JSON may escape it
_AMPERSAND = r"(?:&|\\u0026|\\x26)(?:amp;|#0*38;|#[xX]0*26;)*"


class SignedLink(NamedTuple):
    tenant_id: str
    artifact_id: str


class LocalLink(NamedTuple):
    target: str
    """From the site's root, with any final slash kept."""
    followed: bool
    """A visitor goes there. Otherwise the page loads it."""


@dataclass
class Findings:
    local: dict[LocalLink, str] = field(default_factory=dict)
    """Each with the first file that has it."""
    signed: dict[str, set[SignedLink]] = field(default_factory=dict)
    """By file."""
    unsigned: dict[str, str] = field(default_factory=dict)
    """Addresses of stored files that only the API understands, each with the first file that has it."""
    not_utf8: set[str] = field(default_factory=set)


def scan(files: Mapping[str, tuple[str, bytes]], public_url: str) -> Findings:
    """`files` holds a media type and the content for each path."""
    found, signed_link, unsigned_link = Findings(), _signed_link(public_url), _unsigned_link(public_url)
    for path, (media_type, content) in files.items():
        text, codec = _decode(content)
        if codec != "utf-8":
            found.not_utf8.add(path)
        if signed := {SignedLink(*match.groups()) for match in signed_link.finditer(text)}:
            found.signed[path] = signed
        base, written = _links_in(text, media_type)
        for address, followed in dict.fromkeys(written):
            if unsigned_link.match(address.strip()):
                found.unsigned.setdefault(address.strip(), path)
                continue
            # Only the browser will know what the other bytes of a legacy encoding spell.
            if (address.isascii() or codec != "latin-1") and (target := _target(path, base, address)) is not None:
                found.local.setdefault(LocalLink(target, followed), path)
    return found


def rewrite(files: Mapping[str, bytes], public_url: str, addresses: Mapping[SignedLink, str]) -> dict[str, bytes]:
    """Replace those signed links. Every other byte stays as it is."""
    signed_link, rewritten = _signed_link(public_url), {}
    for path, content in files.items():
        text, codec = _decode(content)
        text = signed_link.sub(lambda match: addresses.get(SignedLink(*match.groups()), match[0]), text)
        rewritten[path] = text.encode(codec)
    return rewritten


def _signed_link(public_url: str) -> re.Pattern[str]:
    start = _SLASH.join([*map(re.escape, public_url.split("/")), "files", "(ten_[0-9a-f]{30})", "(art_[0-9a-f]{30})"])
    return re.compile(rf"""{start}{_SLASH}[^/?"<>\n]*+\?expires=[0-9]+{_AMPERSAND}signature=[0-9a-f]{{40}}""")


def _unsigned_link(public_url: str) -> re.Pattern[str]:
    in_the_api = rf"(?:{re.escape(public_url)})?/v1/artifacts/"
    return re.compile(rf"(?i:drive):|(?:{in_the_api})?art_[0-9a-f]{{30}}(?:/content)?(?:[?#]|$)")


def _decode(content: bytes) -> tuple[str, str]:
    """The text, and a codec that gives the same bytes back."""
    codec = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(content[:2], "utf-8")
    try:
        return content.decode(codec), codec
    except UnicodeDecodeError:
        return content.decode("latin-1"), "latin-1"


def _links_in(text: str, media_type: str) -> tuple[str, list[tuple[str, bool]]]:
    """The document's base, and its addresses as written."""
    if media_type == "text/css":
        return "", [(address, False) for address in _in_css(text)]
    if media_type != "text/html":
        return "", []
    from lxml import etree

    root = etree.fromstring(text.encode(), etree.HTMLParser(encoding="utf-8", huge_tree=True)) if text else None
    if root is None:
        return "", []
    written = []
    for element in root.iter(etree.Element):
        tag = element.tag
        styles = (element.text or "") if tag == "style" else element.get("style", "")
        written += [(address, False) for address in _in_css(styles)]
        written += [
            (address.rstrip(","), False) for address in _SRCSET.findall(element.get("srcset", "").strip(", \t\r\n"))
        ]
        for attribute, tags in _ADDRESS_ATTRIBUTES.items():
            if tag in tags and (address := element.get(attribute)):
                written.append((address, tag in ("a", "area", "iframe") or element.get("rel") == "canonical"))
    base = root.find(".//base[@href]")
    return "" if base is None else base.get("href", ""), written


def _in_css(text: str) -> Iterator[str]:
    return filter(None, ("".join(groups) for groups in _CSS.findall(text)))


def _target(page: str, base: str, address: str) -> str | None:
    """None for a link that leaves the site, or stays on its page."""
    address = address.strip().replace("\\", "/")
    if address[:1] in "#?" or len(address) + len(base) > _LONGEST_LINK:
        return None
    with suppress(ValueError):
        url = urlsplit(urljoin(urljoin(f"http://{_HERE}/{quote(page)}", base.strip()), address))
        if url.netloc == _HERE:
            return unicodedata.normalize("NFC", unquote(url.path)).removeprefix("/")
    return None
