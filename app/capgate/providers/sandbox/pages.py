"""Sample search results, and the pages behind them, which the gateway itself serves."""

from html import escape
from typing import Any, NamedTuple

from yarl import URL

from capgate.infra.errors import NotFound
from capgate.infra.text import shorten
from capgate.runtime.context import Runtime
from capgate.runtime.visits.visit import Reply, Visit

PATH = "/sandbox/pages"


class Article(NamedTuple):
    title: str
    paragraphs: tuple[str, ...]


ARTICLES = {
    "landing-pages": Article(
        "What a good landing page says",
        (
            "A visitor gives a new page a few seconds. In that time it has to say what the product is, who it is for, "
            "and what to do next.",
            "Lead with one sentence in the reader's own words. Follow it with a picture of the product at work, then "
            "three reasons to believe you, each with a fact that can be checked.",
            "Ask for one thing only. A page with a single clear button is easier to act on, and easier to improve.",
        ),
    ),
    "hero-images": Article(
        "Choosing a hero image",
        (
            "The large picture at the top of a page sets its mood before a word is read. Pick one subject, and leave "
            "calm space for the headline.",
            "A wide frame such as 16:9 suits a desktop, but a phone will crop it. Keep what matters near the middle.",
            "Give the image a width, a height and a text alternative, so that the page neither jumps as it loads nor "
            "shuts out readers who cannot see it.",
        ),
    ),
    "checking-sources": Article(
        "Checking a source",
        (
            "Before you repeat a claim, find who made it first, when, and how they could have known.",
            "Two pages that copy one press release are one source. Look for an account that was reached separately.",
            "Quote the sentence that you rely on, and link to it, so that your reader can do what you just did.",
        ),
    ),
}


def results(query: str, public_url: str) -> list[dict[str, Any]]:
    return [
        {
            "title": f"[Sample] {article.title}",
            "url": f"{public_url}{PATH}/{slug}",
            "snippet": f"A sandbox sample, not a real result for '{shorten(query)}'. {article.paragraphs[0]}",
            "published_at": None,
        }
        for slug, article in ARTICLES.items()
    ]


class SamplePages:
    def serves(self, rt: Runtime, url: URL) -> bool:
        return str(url).startswith(f"{rt.settings.public_url}{PATH}/")

    async def answer(self, rt: Runtime, visit: Visit) -> Reply:
        if visit.url.name not in ARTICLES:
            raise NotFound("There is no such sample page.")
        return Reply(200, {"Content-Type": "text/html; charset=utf-8"}, _html(ARTICLES[visit.url.name]).encode())


def _html(article: Article) -> str:
    title = escape(f"[Sample] {article.title}")
    body = "\n".join(f"<p>{escape(paragraph)}</p>" for paragraph in article.paragraphs)
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<body style="max-width: 38rem; margin: 3rem auto; padding: 0 1rem; font: 1.1rem/1.6 system-ui, sans-serif">
<article>
<h1>{title}</h1>
<p><em>This page is a sample from the capgate sandbox. Add a search vendor to search the real web.</em></p>
{body}
</article>
</html>
"""
