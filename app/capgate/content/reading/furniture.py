"""What surrounds a page's text, told by the roles and names that authors everywhere give it.

A name alone proves little: a cafe has a menu, and a firm a market share. So outside articles, where anything may be
content, the element must also look like what its name suggests.
"""

import re

from lxml.html import HtmlElement

from capgate.content.reading.dom import BLOCKS, HEADINGS, is_mostly_links, text_of
from capgate.content.reading.tables import holds_data

_ROLES = ("navigation", "banner", "contentinfo", "search", "dialog", "alertdialog", "toolbar", "menu", "menubar")
_TITLES = HEADINGS | {"dt", "summary"}
_NEVER_CONTENT = re.compile(r"breadcrumbs?|ads?|advert|advertisements?|disqus|editsection")
_LISTS_OF_LINKS = re.compile(
    r"nav|navbar|navigation|menu|sidebar|footer|masthead|pagination|pager|share|sharing|social"
)
_PROMPTS = re.compile(r"consent|modal|popup|newsletter")
_NOTICES = {"banner", "bar", "notice", "notification", "consent", "law", "message", "warning"}
_AROUND_ARTICLES = re.compile(
    r"related\w*|recommend\w*|trending|popular|promo\w*|teaser|subscri\w+|signup|comments?|byline|author|bio|meta"
    r"|date|timestamp|tags?|categories|caption|credits?|gallery|slideshow|carousel|copyright|disclaimer|cta"
    r"|advert\w*|sponsored|skip|sidebar|footer"
)
_CALLOUTS = {"note", "warning", "caution", "important", "tip", "danger", "admonition", "callout"}
_PAGE_FOOTER = re.compile(r"(?:^|\s)(?:(?:site|page|main|global)[-_]?)?footer(?:\s|$)", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_LONGEST_LABEL = 100


def is_furniture(element: HtmlElement, *, around_article: bool) -> bool:
    if element.tag in ("nav", "noscript") or element.get("role") in _ROLES:
        return True
    if _is_in_a_sentence(element) or _names_a_quotes_source(element):
        return False
    if element.tag == "button":
        return next(element.iterancestors(*_TITLES), None) is None  # there, it is the title of a part that folds
    names = _names(element)
    words = {word.lower() for word in _WORD.findall(names)}
    if element.tag == "footer":
        is_the_pages = next(element.iterancestors("main", "article", "section", "li"), None) is None
        return around_article or is_the_pages or is_mostly_links(element)
    if around_article:
        return _surrounds_an_article(element, words)
    if element.tag == "header" and element.find(".//nav") is not None:
        return element.find(".//h1") is None
    return _surrounds_any_page(element, names, words) and not _is_plainly_content(element)


def _surrounds_an_article(element: HtmlElement, words: set[str]) -> bool:
    if any(_has(words, kind) for kind in (_AROUND_ARTICLES, _NEVER_CONTENT, _PROMPTS)):
        return True
    if element.tag == "aside":
        return not (words & _CALLOUTS or element.get("role") == "note")
    if element.tag in ("figcaption", "form") or _is_a_cookie_notice(words):
        return True
    return _has(words, _LISTS_OF_LINKS) and (is_mostly_links(element) or len(text_of(element)) < _LONGEST_LABEL)


def _surrounds_any_page(element: HtmlElement, names: str, words: set[str]) -> bool:
    if _has(words, _NEVER_CONTENT) or _is_a_cookie_notice(words) or _PAGE_FOOTER.search(names):
        return True
    if _has(words, _PROMPTS) and element.xpath("boolean(.//button | .//input)"):
        return True
    # One link is always all link, so it is the list around it that decides.
    is_a_list = _has(words, _LISTS_OF_LINKS) and element.tag not in ("a", "li", "span")
    return (is_a_list or "skip" in words) and is_mostly_links(element)


def _is_a_cookie_notice(words: set[str]) -> bool:
    return bool(words & {"cookie", "cookies"} and words & _NOTICES)


def _is_plainly_content(element: HtmlElement) -> bool:
    if element.tag in HEADINGS or next(element.iter("pre"), None) is not None:
        return True
    has_headline = any(not is_mostly_links(each) for each in element.iter("h1"))  # a linked one is the site's logo
    return has_headline or any(map(holds_data, element.iter("table")))


def _is_in_a_sentence(element: HtmlElement) -> bool:
    if element.tag in BLOCKS or (parent := element.getparent()) is None:
        return False
    previous = element.getprevious()
    before = parent.text if previous is None else previous.tail
    is_labelled = previous is not None and previous.tag not in BLOCKS and text_of(previous).endswith(":")
    return is_labelled or bool(f"{before or ''}{element.tail or ''}".strip())


def _names_a_quotes_source(element: HtmlElement) -> bool:
    return element.tag in ("footer", "cite") and next(element.iterancestors("blockquote"), None) is not None


def _has(words: set[str], kind: re.Pattern[str]) -> bool:
    return any(map(kind.fullmatch, words))


def _names(element: HtmlElement) -> str:
    """Utility classes such as `top-[var(--navbar-height)]` or `md:bg-sidebar` say how it looks, not what it is."""
    names = (*element.get("class", "").split(), _own_id(element))
    return " ".join(name for name in names if "[" not in name and ":" not in name)


def _own_id(element: HtmlElement) -> str:
    """A manual's ids come from its headings, and a section on cookies is not a cookie banner."""
    if element.tag not in ("div", "aside", "ul", "td") or "section" in element.get("class", "").split():
        return ""
    return element.get("id", "")
