"""Firecrawl's scrape, as a model for `web.read`. It fetches and renders the page on its own machines."""

from typing import Any

from pydantic import BaseModel, Field
from yarl import URL

from capgate.infra.errors import FetchFailed
from capgate.infra.http import host_of, require_within, same_origin
from capgate.infra.text import shorten
from capgate.providers.searching import web_host
from capgate.providers.wire import Account, Answer, exchange, with_version
from capgate.runtime.catalog.provider import Finished, VendorError, VendorFailed, Work

_SCRAPE_SECONDS = 40
# Left alone, it would serve a copy up to two days old, add the tenant's page to its index, and trust any certificate.
_SETTINGS = {"maxAge": 0, "storeInCache": False, "skipTlsVerification": False, "onlyMainContent": True}


class _Metadata(BaseModel):
    title: str | list[str] | None = None
    url: str | None = None
    status: int = Field(200, alias="statusCode")


class _Document(BaseModel):
    markdown: str | None = None
    metadata: _Metadata = Field(default_factory=_Metadata)


class _Reply(BaseModel):
    data: _Document


class Firecrawl:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.origin = account.base_url

    async def start(self, work: Work) -> Finished:
        address, key = work.request["url"], self._account.key
        self._require_fit_to_send(URL(address))
        scrape = {"url": address, "formats": [{"type": "markdown"}], "timeout": _SCRAPE_SECONDS * 1000}
        answer = await exchange(
            self._account,
            "POST",
            with_version(self.origin, "v2") / "scrape",
            headers={"Authorization": key and f"Bearer {key}", "traceparent": work.traceparent},
            body={**_SETTINGS, **work.model.fixed, **scrape},
            patience=_SCRAPE_SECONDS + 5,
        )
        if not answer.ok or answer.find("success") is False:
            raise _failure(answer)
        return Finished(data=self._page(address, answer.parse(_Reply).data))

    def _require_fit_to_send(self, url: URL) -> None:
        settings = self._account.settings
        if settings.pages_label(url.raw_host or "") or same_origin(url, URL(settings.public_url)):
            raise VendorFailed("the gateway's own addresses are not sent to it")  # previews and links are secrets
        self._account.http.check_host(url)  # the operator's own Firecrawl may stand inside their network

    def _page(self, address: str, document: _Document) -> dict[str, Any]:
        facts = document.metadata
        url = facts.url if facts.url and web_host(facts.url) else address
        if facts.status >= 400:  # the scrape succeeded, of an error page
            retryable = facts.status in (408, 429) or facts.status >= 500
            raise FetchFailed(f"{host_of(URL(url))} answered {facts.status}.", retryable=retryable)
        if document.markdown is None:
            raise VendorFailed("it reported success, but gave no markdown")
        require_within(len(document.markdown.encode()), self._account.settings.max_fetch_bytes, "The page")
        title = next(iter(facts.title), None) if isinstance(facts.title, list) else facts.title
        return {"url": url, "title": shorten(" ".join((title or "").split()), 300), "markdown": document.markdown}


def _failure(answer: Answer) -> VendorError:
    words = answer.find("error")
    if answer.ok or answer.status == 403:  # a 403 is about the site, not the key
        return VendorFailed(f"it did not read the page: {answer.quote(words)}")
    return answer.failure(words)
