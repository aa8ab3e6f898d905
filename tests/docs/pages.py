"""The manual's pages, and the code in them."""

from dataclasses import dataclass

from markdown_it import MarkdownIt

from tests.support.needs import ROOT

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md"))]
SHELLS = ("sh", "bash", "shell", "zsh")


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    line: int
    heading: str


def read(page):
    return (ROOT / page).read_text()


def blocks(markdown, *languages):
    """In order. With no language given, all of them."""
    tokens, heading, found = MarkdownIt().parse(markdown), "", []
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = tokens[place + 1].content
        elif token.type in ("fence", "code_block"):
            found.append(Block(token.info.strip().partition(" ")[0], token.content, token.map[0] + 1, heading))
    return [block for block in found if not languages or block.language in languages]
