import asyncio
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from capgate.capabilities.fields import Text
from capgate.capabilities.web.read.pages import read_page
from capgate.capabilities.web.read.pieces import piece
from capgate.infra import clock
from capgate.infra.errors import GatewayError, Timeout
from capgate.infra.schema import Input, Output, omitted_when_null
from capgate.providers.searching import HITS, Search, web_host
from capgate.runtime.catalog.capability import PER_CALL, Capability, Effect
from capgate.runtime.jobs.run import Run
from capgate.runtime.visits.fetch import Fetcher

LONGEST_QUERY = 400
CONTENT_CHARACTERS = 10_000
PAGES_AT_ONCE = 8
SECONDS_PER_PAGE = 15


def _domain(text: str) -> str:
    """People paste 'https://Example.com/' and '*.example.com' too."""
    name = text.strip().lower().removeprefix("https://").removeprefix("http://").removeprefix("*").strip("./")
    host = None if set(name) & set("/:@?#") else web_host(f"https://{name}")
    if not host or not host.replace(".", "").replace("-", "").replace("_", "").isalnum():
        raise ValueError("must be a domain such as example.com, with no path")
    return host


Domains = Annotated[
    list[Annotated[str, Field(max_length=253, examples=["example.com"]), AfterValidator(_domain)]], Field(max_length=20)
]


class WebSearchInput(Input):
    query: Text = Field(max_length=LONGEST_QUERY)
    count: int = Field(10, ge=1, le=20)
    """The most results to give."""
    recency: Literal["day", "week", "month", "year"] | None = None
    """Only results from the last day, week, month or year."""
    domains: Domains | None = None
    """Only results from these domains and their subdomains."""
    exclude_domains: Domains | None = None
    """No results from these domains or their subdomains."""
    content: bool = False
    """Also read each result's page, and give its first 10,000 characters as `markdown`."""


class UnreadPage(Output):
    code: str
    detail: str


class SearchResult(Output):
    index: int
    """From 1, to cite it by."""
    title: str
    url: str
    snippet: str
    published_at: datetime | None
    markdown: str | None = omitted_when_null()
    """With `content`, where the page could be read."""
    next_offset: int | None = omitted_when_null()
    """Where `markdown` was cut: the `offset` from which web.read gives the rest."""
    content_error: UnreadPage | None = omitted_when_null()
    """With `content`, why there is no `markdown`."""


class WebSearchOutput(Output):
    results: list[SearchResult]


async def search(run: Run, given: WebSearchInput) -> WebSearchOutput:
    hits = Search(**vars(given)).wanted(HITS.validate_python((await run.ask(dict))["results"]))
    numbered = [vars(hit) | {"index": index} for index, hit in enumerate(hits, start=1)]
    output = WebSearchOutput.model_validate({"results": numbered})
    if given.content:
        fetcher, turn = await Fetcher.of(run.rt, run.tenant_id), asyncio.Semaphore(PAGES_AT_ONCE)
        async with asyncio.TaskGroup() as readers:
            for result in output.results:
                readers.create_task(_add_content(run, fetcher, result, turn))
    return output


async def _add_content(run: Run, fetcher: Fetcher, result: SearchResult, turn: asyncio.Semaphore) -> None:
    try:
        # Never all the time that is left, so that slow pages cannot cost the caller the results themselves.
        async with turn, asyncio.timeout(min(SECONDS_PER_PAGE, clock.seconds_until(run.job.deadline) * 0.7 - 1)):
            page = await read_page(fetcher, result.url)
    except TimeoutError:
        result.content_error = UnreadPage(code=Timeout.code, detail="The page was not read in time.")
    except GatewayError as error:
        result.content_error = UnreadPage(code=error.code, detail=error.detail)
    else:
        result.markdown, result.next_offset = piece(page.markdown, 0, CONTENT_CHARACTERS)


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
