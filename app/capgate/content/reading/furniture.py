"""What surrounds a page's text, told by the roles and names that authors everywhere give it."""

import re

from lxml.html import HtmlElement

from capgate.content.reading.dom import BLOCKS

_TAGS = ("nav", "footer", "button", "noscript")
_ROLES = ("navigation", "banner", "contentinfo", "search", "dialog", "alertdialog", "toolbar", "menu", "menubar")
_ON_ANY_PAGE = re.compile(
    r"nav|navbar|navigation|menu|breadcrumbs?|sidebar|footer|masthead|pagination|pager|skip|cookies?|consent|modal"
    r"|popup|share|sharing|social|ads?|advert\w*|sponsored|newsletter|comments|disqus|editsection"
)
_AROUND_ARTICLES = re.compile(
    r"related\w*|recommend\w*|trending|popular|promo\w*|teaser|subscri\w+|signup|comment|byline|author|bio|meta"
    r"|date|timestamp|tags?|categories|caption|credits?|gallery|slideshow|carousel|copyright|disclaimer|cta"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


def is_furniture(element: HtmlElement, *, around_article: bool) -> bool:
    if element.tag == "button" and (parent := element.getparent()) is not None and parent.tag in ("h2", "h3", "h4"):
        return False  # the heading of a section that folds
    if element.tag in _TAGS or element.get("role") in _ROLES:
        return True
    if element.tag not in BLOCKS and (element.tail or "").strip():
        return False  # words in the middle of a sentence
    if around_article and element.tag in ("aside", "figcaption", "form"):
        return True
    if element.tag == "header" and not around_article:
        return element.find(".//h1") is None and element.find(".//nav") is not None
    words = [word.lower() for word in _WORD.findall(f"{element.get('class', '')} {_own_id(element)}")]
    return any(_ON_ANY_PAGE.fullmatch(word) or (around_article and _AROUND_ARTICLES.fullmatch(word)) for word in words)


def _own_id(element: HtmlElement) -> str:
    """A manual's ids come from its headings, and a section on cookies is not a cookie banner."""
    if element.tag not in ("div", "aside", "ul", "td") or "section" in element.get("class", "").split():
        return ""
    return element.get("id", "")
