"""Turns what a model wrote into an answer in which every quote is true."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from capgate.content.answers import links, markers
from capgate.content.answers.draft import GAP, Claim, Draft, Source
from capgate.content.answers.prose import outside_code, without_code
from capgate.content.answers.quotes import Quotable, is_substantial, plain

LONGEST_QUOTE = 2000
MOST_CITATIONS = 100

_BLOCK_QUOTE = r"^(?>(?:[ \t]|[-*+] |[0-9]+[.)] )*)>"  # in a list too
_PAIRS = (("“", "”"), ("„", "“”"), ("«", "»"), ("»", "«"), ("「", "」"), ("『", "』"))


def _between(opening: str, closing: str) -> str:
    """Within a paragraph. It stops at a mark that is never closed, so many of those do not each scan to the end."""
    sign = rf"[^{opening}{closing}\n]|\n(?!\s*\n)"
    nested = "" if opening == closing else f"|{opening}(?>(?:{sign})*)[{closing}]"
    return f"{opening}(?>(?:{sign}{nested})+)[{closing}]"


_QUOTATION = re.compile(
    "|".join(
        [
            rf"{_BLOCK_QUOTE}.*(?:\n[ \t]*>.*)*",
            r"(?<!\w)['‘](?=\S)(?:[^'‘’\n]|(?<=\w)['’](?=\w))+['’](?!\w)",
            *(f"(?<![0-9]){_between(mark, mark)}" for mark in '"”＂'),  # after a digit, it means inches
            *(_between(opening, closing) for opening, closing in _PAIRS),
        ]
    ),
    re.MULTILINE,
)
_OMISSION = re.compile(rf"\[[^\[\]]{{0,20}}\]|…|\.\.\.|{_BLOCK_QUOTE}[> ]*", re.MULTILINE)
_EMPTY_QUOTATION = re.compile(rf"[\"'“„«‘「『]\s*{re.escape(GAP)}[.,]?\s*[\"'”“»’」』]")


class Proof(NamedTuple):
    source: Source
    quote: str


def check(draft: Draft, sources: Sequence[Source], question: str) -> tuple[str, list[Proof]]:
    """The markdown, and the citations that passed, in the order of their new markers."""
    texts = {source.number: [Quotable(plain(passage)) for passage in source.passages] for source in sources}
    known = [text for passages in texts.values() for text in passages]
    known += [Quotable(text) for text in (question, *(source.title for source in sources))]

    proofs: dict[int, list[tuple[int, str]]] = {}
    invented: list[str] = []

    def is_known(words: str) -> bool:
        return any(text.find(words, any_case=True) for text in known)

    def is_invented(words: str) -> bool:
        """A word or two in quotation marks are as a rule a term, unless the model also gave them as a quote."""
        claimed = is_substantial(words) or any(Quotable(words).find(quote, any_case=True) for quote in invented)
        return claimed and not is_known(words)

    for claim in draft.claims[:MOST_CITATIONS]:
        if quote := _proven(claim, texts.get(claim.source, [])):
            proofs.setdefault(claim.marker, []).append((claim.source, quote))
        elif not is_known(claim.quote):
            invented.append(claim.quote)

    markdown, before = re.sub(r"\r\n?", "\n", draft.markdown).replace("\0", ""), None
    while markdown != before:  # what is left on the two sides of a removal can spell something new
        before = markdown
        markdown = _without_quotations(_without_repeats(markdown, invented), is_invented)
        markdown = markers.rewrite(markdown, lambda number: [number] if number in proofs else [])
        markdown = links.confine(markdown, [source.url for source in sources]).strip("\n").rstrip()

    numbers: dict[tuple[int, str], int] = {}

    def renumbered(marker: int) -> list[int]:
        return [numbers.setdefault(proof, len(numbers) + 1) for proof in proofs[marker]]

    markdown = markers.rewrite(markdown, renumbered)
    for marker in proofs:  # a true citation that the model forgot to mark is still worth having
        renumbered(marker)
    by_number = {source.number: source for source in sources}
    return markdown, [Proof(by_number[source], quote) for source, quote in numbers]


def _proven(claim: Claim, passages: list[Quotable]) -> str | None:
    if len(claim.quote) > LONGEST_QUOTE or not is_substantial(claim.quote):
        return None
    # A writer gives a capital to a quote that starts in the middle of a sentence, or takes one away.
    recased = re.sub(r"\w", lambda first: first[0].swapcase(), claim.quote, count=1)
    return next(filter(None, (passage.find(quote) for quote in (claim.quote, recased) for passage in passages)), None)


def _without_repeats(markdown: str, invented: list[str]) -> str:
    """Wherever the text repeats a quote that the model made up: in quotation marks, in code, or as its own words."""
    text = Quotable(markdown)
    kept, done = [], 0
    for start, end in sorted(
        span for quote in filter(is_substantial, invented) for span in text.spans(quote, any_case=True)
    ):
        if start >= done:
            kept.append(markdown[done:start])
        done = max(done, end)
    return _EMPTY_QUOTATION.sub(GAP, GAP.join([*kept, markdown[done:]]))


def _without_quotations(markdown: str, is_invented: Callable[[str], bool]) -> str:
    """Words that are shown as quoted must stand in a source too, whether or not a citation has them."""

    def one(found: re.Match[str]) -> str:
        parts = (part for prose in without_code(found[0]) for part in _OMISSION.split(plain(prose)))
        return " ".join([GAP, *markers.runs_in(found[0])]) if any(map(is_invented, parts)) else found[0]

    return outside_code(markdown, lambda text: _QUOTATION.sub(one, text))
