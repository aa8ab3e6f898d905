from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from yarl import URL

from capgate.capabilities.fields import Text
from capgate.infra.schema import Input, Output
from capgate.runtime.catalog.capability import PER_CALL, Capability, Effect
from capgate.runtime.jobs.run import Run


def _host_of(address: str) -> str | None:
    try:
        url = URL(address)
    except ValueError:
        return None
    return url.raw_host.lower().rstrip(".") if url.raw_host and url.scheme in ("http", "https") else None


def _domain(text: str) -> str:
    """People paste 'https://Example.com/' and '*.example.com' too."""
    name = text.strip().lower().removeprefix("https://").removeprefix("http://").removeprefix("*").strip("./")
    host = None if set(name) & set("/:@?#") else _host_of(f"https://{name}")
    if not host or not host.replace(".", "").replace("-", "").replace("_", "").isalnum():
        raise ValueError("must be a domain such as example.com, with no path")
    return host


Domains = Annotated[
    list[Annotated[str, Field(max_length=253, examples=["example.com"]), AfterValidator(_domain)]], Field(max_length=20)
]


class WebSearchInput(Input):
    query: Text = Field(max_length=400)
    count: int = Field(10, ge=1, le=20)
    """The most results to give."""
    recency: Literal["day", "week", "month", "year"] | None = None
    domains: Domains | None = None
    """Only results from these domains and their subdomains."""
    exclude_domains: Domains | None = None


class SearchResult(Output):
    index: int
    """From 1, to cite it by."""
    title: str
    url: str
    snippet: str
    published_at: datetime | None


class WebSearchOutput(Output):
    results: list[SearchResult]


async def search(run: Run, given: WebSearchInput) -> WebSearchOutput:
    wanted = list(_wanted((await run.ask())["results"], given))[: given.count]
    return WebSearchOutput(results=[SearchResult(index=index, **hit) for index, hit in enumerate(wanted, start=1)])


def _wanted(hits: list[dict[str, Any]], given: WebSearchInput) -> Iterator[dict[str, Any]]:
    """Vendors take the domain filters as hints at best, so they are applied here."""
    seen = set()
    for hit in hits:
        host = _host_of(hit["url"])
        if host is None or hit["url"] in seen or _is_under(host, given.exclude_domains):
            continue
        if not given.domains or _is_under(host, given.domains):
            seen.add(hit["url"])
            yield hit


def _is_under(host: str, domains: list[str] | None) -> bool:
    return any(f".{host}".endswith(f".{domain}") for domain in domains or ())


SEARCH = Capability(
    name="web.search",
    summary="Search the web: find pages, news and sources on the internet, with titles, links and snippets.",
    effect=Effect.READ,
    long=False,
    unit=PER_CALL,
    input=WebSearchInput,
    output=WebSearchOutput,
    example={"query": "how heat pumps work", "count": 5},
    run=search,
    time_limit=90,
)
