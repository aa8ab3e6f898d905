"""Renders markdown as a page that needs no other file. This runs in a parser process.

Raw HTML stays text, and the page has no script.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from html import escape
from importlib.resources import files
from itertools import pairwise
from typing import TYPE_CHECKING
from urllib.parse import unquote

from capgate.content import saved_text
from capgate.infra.text import shorten

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_PAGE = """\
<!doctype html>
<html{language}>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<meta name="description" content="{description}">
<link rel="icon" href="data:,">
<style>
{style}</style>
</head>
<body>
<main dir="auto">
{body}</main>
</body>
</html>
"""
_FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w-]+:)((?>[\w-]+:.*\n|[ \t#-].*\n|\n)+?)---[ \t]*(?:\n|\Z)")
_SETTING = re.compile(r"^(title|description|lang):[ \t]*(\S.*)$", re.MULTILINE)
_LINK_TO_MARKDOWN = re.compile(r"(?!//)([^:?#]+)(\.md|\.markdown)([?#].*)?", re.IGNORECASE)
_TASKS = {"[ ] ": "", "[x] ": " checked", "[X] ": " checked"}
_LONGEST_LABEL = 30
_BARE_ADDRESS = re.compile(r"(https?://[^\s<>\u3000-\u303f\uff00-\uffef]+)")


def render_pages(pages: Mapping[str, str], paths: Collection[str]) -> dict[str, bytes]:
    """`paths` are all the files that are written with them. A link to `a.md` follows it, where it became `a.html`."""

    def relink(page: str, href: str) -> str:
        if link := _LINK_TO_MARKDOWN.fullmatch(href):
            stem, extension, rest = link.groups("")
            target = posixpath.normpath(posixpath.join("/", posixpath.dirname(page), unquote(stem))).lstrip("/")
            if f"{target}.html" in pages and target + extension not in paths:
                return f"{stem}.html{rest}"
        return href

    return {path: _render(path, markdown, relink).encode() for path, markdown in pages.items()}


def _render(path: str, markdown: str, relink: Callable[[str, str], str]) -> str:
    settings, markdown = _split_front_matter(saved_text.tidied(markdown))
    parser = _parser()
    blocks = parser.parse(markdown)
    title = settings.get("title") or _first_text(blocks, "heading_open") or posixpath.basename(path).rpartition(".")[0]
    description = settings.get("description") or shorten(_first_text(blocks, "paragraph_open"), 160)
    _anchor_headings(blocks)
    _mark_tasks(blocks)
    _mark_prose_cells(blocks)
    for block in blocks:
        if block.children:
            block.children = list(_link_bare_addresses(block.children))
            for link in (token for token in block.children if token.type == "link_open"):
                link.attrs["href"] = relink(path, str(link.attrs["href"]))
    return _PAGE.format(
        language=f' lang="{escape(settings["lang"])}"' if "lang" in settings else "",
        title=escape(title),
        description=escape(description),
        style=_style(),
        body=parser.renderer.render(blocks, parser.options, {}),
    )


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # here, so that the servers need not load it

    parser = MarkdownIt("js-default")  # CommonMark with tables and strikethrough, and without raw HTML
    # A wide table scrolls by itself, also from the keyboard.
    parser.add_render_rule("table_open", lambda *_: '<div class="table" tabindex="0"><table>\n')
    parser.add_render_rule("table_close", lambda *_: "</table></div>\n")
    return parser


@cache
def _style() -> str:
    return files(__package__).joinpath("markdown_page.css").read_text(encoding="utf-8")


def _split_front_matter(markdown: str) -> tuple[dict[str, str], str]:
    if not (found := _FRONT_MATTER.match(markdown)):
        return {}, markdown
    return {name: value.strip().strip("\"'") for name, value in _SETTING.findall(found[1])}, markdown[found.end() :]


def _text(inline: "Token") -> str:
    words = (
        " " if token.type.endswith("break") else token.content for token in inline.children or () if token.tag != "img"
    )
    return "".join(words).strip()


def _first_text(blocks: Sequence["Token"], kind: str) -> str:
    return next((text for block, inline in pairwise(blocks) if block.type == kind and (text := _text(inline))), "")


def _anchor_headings(blocks: Sequence["Token"]) -> None:
    """Named as GitHub names them, which is what a table of contents expects."""
    seen: Counter[str] = Counter()
    for block, inline in pairwise(blocks):
        if block.type == "heading_open" and (name := re.sub(r"[^\w -]", "", _text(inline).lower()).replace(" ", "-")):
            block.attrs["id"] = f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def _mark_tasks(blocks: Sequence["Token"]) -> None:
    for item, paragraph, inline in zip(blocks, blocks[1:], blocks[2:], strict=False):
        if (item.type, paragraph.type) == ("list_item_open", "paragraph_open") and inline.children:
            first, mark = inline.children[0], inline.content[:4]
            if mark in _TASKS and first.content.startswith(mark):
                item.attrs["class"] = "task"
                first.content = first.content.removeprefix(mark)
                box = f'<input type="checkbox" disabled{_TASKS[mark]}>'
                inline.children.insert(0, first.copy(type="html_inline", content=box))


def _mark_prose_cells(blocks: Sequence["Token"]) -> None:
    """On a phone, their column would be squeezed to one word a line."""
    for cell, inline in pairwise(blocks):
        if cell.type == "td_open" and len(_text(inline)) > _LONGEST_LABEL:
            cell.attrs["class"] = "prose"


def _link_bare_addresses(tokens: Sequence["Token"]) -> Iterator["Token"]:
    in_link = 0
    for token in tokens:
        in_link += token.nesting if token.tag == "a" else 0
        if in_link or token.type != "text" or "://" not in token.content:
            yield token
            continue
        for number, piece in enumerate(_BARE_ADDRESS.split(token.content)):
            address = _without_closing_punctuation(piece) if number % 2 else ""
            if address:
                yield token.copy(type="link_open", tag="a", nesting=1, content="", attrs={"href": address})
                yield token.copy(content=address)
                yield token.copy(type="link_close", tag="a", nesting=-1, content="")
            yield token.copy(content=piece.removeprefix(address))


def _without_closing_punctuation(address: str) -> str:
    bare = address.rstrip(".,:;!?'\")]”’")
    still_open = bare.count("(") - bare.count(")")
    return bare + ")" if still_open > 0 and address.startswith(")", len(bare)) else bare
