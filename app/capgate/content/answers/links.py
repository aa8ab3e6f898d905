"""Leaves an answer no image, no HTML, and no link but to a source.

A page can talk a model into writing an address that carries the question, or another source, off to its author.
"""

import re
from collections.abc import Collection
from urllib.parse import unquote

from capgate.content.answers.draft import GAP
from capgate.content.answers.prose import outside_code, parse

LINK = (
    r"(?<!\\)\[(?P<label>(?>(?:\\.|[^\[\]\\]|\[[^\[\]]*\])*))\]"
    r"\(\s*+<?(?P<to>(?>(?:[^\s()<>]|\([^\s()]*\))*))>?(?:\s++\"[^\"]*\")?\s*+\)"
)

_LINK_OR_ADDRESS = re.compile(
    rf"(?P<image>!)?{LINK}|<(?P<angled>[a-z][a-z0-9+.-]+://[^\s<>]*)>"
    r"|(?P<bare>(?:(?:https?|ftp)://|(?<![a-z0-9])www\.)"
    r"(?:[^\s<>()\[\]\0。、，；：！？（）「」]|\([^\s()\0]*\))+(?<![.,;:!?*_'\"”]))"
    r"|\\[\\<]|(?P<markup><(?=[a-z/!?]|[^\s<>]+@)|(?<=\])\()",
    re.IGNORECASE,
)
_ADDRESS_ENDS = re.compile(r"[.,;:!?*_'\")]*+(?:\s|\Z)")
_DEFINITION = re.compile(r"^ {0,3}\[[^\[\]\n]+\]:\s*<?(?:[a-z]+:)?//.*\n?", re.IGNORECASE | re.MULTILINE)


def confine(markdown: str, sources: Collection[str]) -> str:
    """A link elsewhere leaves its label, and an address that is written out leaves a gap."""
    allowed = {unquote(url) for url in sources}

    def one(found: re.Match[str]) -> str:
        if found["markup"]:
            return "\\" + found[0]
        if found["image"]:
            return ""
        if found["to"] is not None:
            label = _LINK_OR_ADDRESS.sub(one, found["label"])
            return f"[{label}]({found['to']})" if unquote(found["to"]) in allowed else label
        address = found["angled"] or found["bare"]
        if address and unquote(address) not in allowed:
            return GAP
        # Renderers that link a bare address take it to run on to the next space.
        runs_on = found["bare"] and not _ADDRESS_ENDS.match(found.string, found.end())
        return f"<{address}>" if runs_on else found[0]

    markdown = outside_code(markdown, lambda text: _LINK_OR_ADDRESS.sub(one, _DEFINITION.sub("", text)))
    if _leads_elsewhere(markdown, allowed):
        # It is spelled in some way that only a full parser follows. Then no link survives, even in what seems code.
        return re.sub(r"(?<=\])(?=[(:])|(?<!\\)(?:\\\\)*(?=<)", r"\g<0>\\", markdown)
    return markdown


def _leads_elsewhere(markdown: str, allowed: set[str]) -> bool:
    return any(
        token.type in ("image", "html_block", "html_inline")
        or (token.type == "link_open" and unquote(str(token.attrs["href"])) not in allowed)
        for block in parse(markdown)
        for token in (block, *(block.children or ()))
    )
