"""Chooses a page's main text, and removes the rest from its tree.

trafilatura is good at finding where the prose is, but what it returns has lost indentation, nesting and link lists.
So its answer serves only to weigh the page's own elements. The one that holds most of that weight is the main text,
and everything in it stays but furniture. A page that does not call itself an article (a manual, an index, a product's
home) may be mostly not prose, so it keeps all of its `main` element, or else all of its body.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from copy import deepcopy

from lxml import etree
from lxml.html import HtmlElement

from capgate.content.reading.dom import BLOCKS, HEADINGS, drop
from capgate.content.reading.furniture import is_furniture
from capgate.content.reading.tables import holds_data

_MOST_ELEMENTS_TO_WEIGH = 20_000  # past this, trafilatura takes many seconds
_MOST = 0.85
_LITTLE_PROSE = 250
_SHINGLE = 20
_PARTS_OF_A_TEXT = HEADINGS | {
    *("p", "pre", "blockquote", "section", "ul", "ol", "li", "dl", "dt", "dd", "table", "tbody", "tr", "code")
}
_ARTICLE_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"(\w*NewsArticle|BlogPosting)"')
_NOT_A_LETTER = re.compile(r"\W+")


def declares_article(root: HtmlElement) -> bool:
    marked = (
        "//meta[@property='og:type' or @name='og:type'][@content='article' or @content='Article']"
        " | //meta[@property='article:published_time'] | //*[@itemprop='articleBody']"
    )
    return bool(root.xpath(marked)) or any(_ARTICLE_TYPE.search(script.text or "") for script in root.iter("script"))


def keep_main_text(root: HtmlElement, *, is_article: bool) -> None:
    prose = _weigh(root)
    # Manuals often call themselves articles too.
    is_article = is_article and prose[root] >= _LITTLE_PROSE and root.find(".//pre") is None
    region = _region(root, prose, is_article)
    weights = prose if prose[region] >= _LITTLE_PROSE else _totals(_own_texts(region))
    furniture = list(_furniture(region, weights, weights[region] / 2, is_article))
    if sum(weights[each] for each in furniture) < weights[region]:  # a page that is only a menu keeps it
        drop(furniture)
    inner = region
    for outer in region.iterancestors():
        outer.text = inner.tail = None
        for sibling in list(outer):
            if sibling is not inner:
                outer.remove(sibling)
        outer.tag, inner = "div", outer


def _region(root: HtmlElement, prose: Counter[HtmlElement], is_article: bool) -> HtmlElement:
    landmarks = root.xpath("//main | //*[@role='main']")
    if prose[root] < _LITTLE_PROSE:
        return next((each for each in landmarks if each.text_content().strip()), root)
    if is_article and (body := _declared_body(root, prose)) is not None:
        return body
    region = root
    while (heaviest := max(region, key=prose.__getitem__, default=None)) is not None:
        if prose[heaviest] < _MOST * prose[root]:
            break
        region = heaviest
    while region.tag in _PARTS_OF_A_TEXT and (parent := region.getparent()) is not None:
        region = parent
    region = _with_continuations(region, prose)
    if is_article:
        return region
    outwards = (region, *region.iterancestors())
    if (landmark := next((each for each in outwards if each in landmarks), None)) is not None:
        return landmark
    if landmarks or any(each.tag == "article" for each in outwards):
        return next((each for each in outwards if each.find(".//h1") is not None), region)
    return root


def _declared_body(root: HtmlElement, prose: Counter[HtmlElement]) -> HtmlElement | None:
    """The element that schema.org's `articleBody` marks, unless the mark is on several parts or on a mere teaser."""
    marked: list[HtmlElement] = [each for each in root.xpath("//*[@itemprop='articleBody']") if prose[each]]
    is_one = len({_letters(each.text_content()) for each in marked}) == 1
    return marked[0] if is_one and sum(prose[each] for each in marked) > prose[root] / 2 else None


def _with_continuations(region: HtmlElement, prose: Counter[HtmlElement]) -> HtmlElement:
    """Layouts cut a text into boxes of one kind, with pictures or adverts between them."""
    kind = region.get("class")

    def continues(other: HtmlElement) -> bool:
        if other is region or other.tag != region.tag or other.get("class") != kind:
            return False
        return prose[other] > 0 or bool(kind and other.xpath(f"p[string-length() > {_LITTLE_PROSE}]"))

    for ancestor, path in zip(region.iterancestors(), ("*", "*/*"), strict=False):
        if any(map(continues, ancestor.findall(path))):
            return ancestor
    return region


def _furniture(
    parent: HtmlElement, weights: Counter[HtmlElement], too_much: float, is_article: bool
) -> Iterator[HtmlElement]:
    for element in parent:
        if element.tag in ("pre", "code") or (element.tag == "table" and holds_data(element)):
            continue  # in these, 'comment', 'date' and 'tag' name content
        if weights[element] <= too_much and is_furniture(element, around_article=is_article):
            yield element
        else:
            yield from _furniture(element, weights, too_much, is_article)


def _weigh(root: HtmlElement) -> Counter[HtmlElement]:
    """For each element, how many of the letters within it are in trafilatura's answer."""
    if root.xpath("count(//*)") > _MOST_ELEMENTS_TO_WEIGH:
        return Counter()
    answer = _letters(_prose_of(root))
    known = {hash(answer[start : start + _SHINGLE]) for start in range(len(answer) - _SHINGLE + 1)}

    def is_in_answer(text: str) -> bool:
        found = [hash(text[start : start + _SHINGLE]) in known for start in range(0, len(text) - _SHINGLE + 1, 5)]
        return sum(found) > len(found) / 2

    return _totals({block: text for block, text in _own_texts(root).items() if is_in_answer(text)})


def _prose_of(root: HtmlElement) -> str:
    import trafilatura

    return trafilatura.extract(deepcopy(root), include_comments=False) or ""


def _own_texts(root: HtmlElement) -> dict[HtmlElement, str]:
    """The letters of each block, without those of the blocks within it."""
    parts: dict[HtmlElement, list[str]] = defaultdict(list)
    open_blocks = [root]
    for event, element in etree.iterwalk(root, events=("start", "end")):
        if element.tag in BLOCKS and event == "start":
            open_blocks.append(element)
        elif element.tag in BLOCKS:
            open_blocks.pop()
        parts[open_blocks[-1]].append((element.text if event == "start" else element.tail) or "")
    return {block: _letters("".join(texts)) for block, texts in parts.items()}


def _totals(texts: dict[HtmlElement, str]) -> Counter[HtmlElement]:
    totals: Counter[HtmlElement] = Counter()
    for block, text in texts.items():
        for element in (block, *block.iterancestors()) if text else ():
            totals[element] += len(text)
    return totals


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", text)
