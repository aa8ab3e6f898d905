"""Gives each formula a one-line spelling. Its bare text would turn a half into 12."""

from lxml.html import HtmlElement

from capgate.content.reading.dom import drop, text_of

_SIGNS = {
    "mfrac": "/",
    "msup": "^",
    "msub": "_",
    "msubsup": "_^",
    "mover": "^",
    "munder": "_",
    "munderover": "_^",
}
_SEPARATORS = {"mtable": "; ", "mtr": ", ", "mfenced": ", "}


def spell_formulas(root: HtmlElement) -> None:
    for formula in root.xpath("//math[not(ancestor::math)]"):
        if not formula.get("alttext"):
            tex = formula.xpath("normalize-space(.//annotation[contains(@encoding, 'tex') or @encoding='TeX'])")
            formula.set("alttext", tex or _spelled(formula))
        # KaTeX follows it with a copy made of positioned glyphs.
        drop(formula.xpath("parent::span/following-sibling::*[1][self::span][@aria-hidden='true']"))


def _spelled(element: HtmlElement) -> str:
    if len(element) == 0:
        return text_of(element)
    tag = str(element.tag)
    parts = [_spelled(child) for child in element if child.tag not in ("annotation", "annotation-xml")]
    if (signs := _SIGNS.get(tag)) and len(parts) == len(signs) + 1:
        spelled = "".join(sign + _grouped(part) for sign, part in zip(("", *signs), parts, strict=True))
        has_neighbours = element.getprevious() is not None or element.getnext() is not None
        return f"({spelled})" if tag == "mfrac" and has_neighbours else spelled
    if tag == "mroot" and len(parts) == 2:
        return f"{_grouped(parts[0])}^(1/{_grouped(parts[1])})"
    inner = _SEPARATORS.get(tag, "").join(parts)
    return {"msqrt": f"sqrt({inner})", "mfenced": f"({inner})"}.get(tag, inner)


def _grouped(part: str) -> str:
    return part if len(part) == 1 or part.isalpha() or part.replace(".", "").isdigit() else f"({part})"
