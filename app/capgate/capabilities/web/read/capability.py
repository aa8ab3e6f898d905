from contextlib import suppress
from typing import Any, NoReturn

from pydantic import Field

from capgate.capabilities.web import browser
from capgate.capabilities.web.read.pages import Page, read_page, to_page
from capgate.capabilities.web.read.pieces import piece
from capgate.infra.errors import FetchFailed, FieldError, GatewayError, InvalidInput, NotConfigured
from capgate.infra.http import HttpUrl
from capgate.infra.schema import Input, Output
from capgate.runtime.catalog.capability import PER_CALL, Capability, Effect
from capgate.runtime.catalog.intent import Reach
from capgate.runtime.catalog.model import Model
from capgate.runtime.catalog.provider import LOCAL, VendorFailed
from capgate.runtime.jobs.run import Run
from capgate.runtime.visits.fetch import Fetcher


class WebReadInput(Input):
    url: HttpUrl
    """The http(s) address of a page, a PDF or a text file."""
    max_chars: int = Field(20_000, ge=1, le=500_000)
    """The most characters of markdown to give. A piece ends a little sooner, at a heading, paragraph or sentence."""
    offset: int = Field(0, ge=0, le=2**31 - 1)
    """To read on, the `next_offset` of the piece before."""
    render: bool = False
    """Run the page's JavaScript in a browser first. It is slower, so use it where a plain read finds too little."""


class WebReadOutput(Output):
    url: str
    """Where the page was found, after redirects."""
    title: str
    markdown: str
    next_offset: int | None
    """Null once the page has been read to its end."""


async def read(run: Run, given: WebReadInput) -> WebReadOutput:
    fetcher = await Fetcher.of(run.rt, run.tenant_id)

    async def locally(_model: Model) -> dict[str, Any]:
        page = await (_rendered if given.render else _plain)(run, fetcher, given.url)
        return {"url": page.url, "title": page.title, "markdown": page.markdown}

    # A vendor follows redirects out of our sight, so the policy is asked both where it starts and where it ended.
    fetcher.require_allowed(given.url)
    whole: dict[str, Any] = await run.ask(dict, local=locally)
    fetcher.require_allowed(whole["url"])
    if given.offset > (length := len(whole["markdown"])):
        raise InvalidInput.of(
            FieldError("input.offset", f"is past the end of the page, which has {length} characters"),
            hint="The page may have changed. Read it again from offset 0.",
        )
    markdown, next_offset = piece(whole["markdown"], given.offset, given.max_chars)
    return WebReadOutput(url=whole["url"], title=whole["title"], markdown=markdown, next_offset=next_offset)


async def _plain(run: Run, fetcher: Fetcher, url: str) -> Page:
    page = await read_page(fetcher, url)
    if page.needs_script:
        missing = browser.lacks(run.rt.settings)
        hint = (
            f"That takes a browser. Ask the operator for this: {missing}" if missing else "Read it with render: true."
        )
        _give_way(run, FetchFailed("The page has no text until its JavaScript runs.", hint=hint))
    return page


async def _rendered(run: Run, fetcher: Fetcher, url: str) -> Page:
    # A browser would only download a PDF, and wrap JSON in a viewer. So look first at what the address gives.
    with suppress(FetchFailed):  # some sites answer only a browser
        if not (page := await read_page(fetcher, url)).is_html:
            return page
    if missing := browser.lacks(run.rt.settings):
        _give_way(run, NotConfigured(f"This gateway has no browser. {missing}", hint="Read it without render."))
    final_url, html = await browser.rendered_html(fetcher, url)
    return await to_page(run.rt, final_url, html.encode("utf-8-sig"), "text/html")


def _give_way(run: Run, failure: GatewayError) -> NoReturn:
    """To another model. Where there is none, the job ends with the cause itself, which trying again would not mend."""
    if any(offer.provider != LOCAL for offer in run.job.offers):
        raise VendorFailed(failure.detail)
    raise failure


READ = Capability(
    name="web.read",
    summary="Read a web page, PDF or text file at a URL: fetch it and give its main content as markdown.",
    effect=Effect.READ,
    long=False,
    unit=PER_CALL,
    local_credits=1,
    input=WebReadInput,
    output=WebReadOutput,
    example={"url": "https://example.com/"},
    run=read,
    reach=lambda given: Reach(urls=[given.url]),
    time_limit=90,
)
