"""Brave's web search. It takes domain filters only as words of the query, and gives 20 results a page."""

import html
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel

from capgate.providers.searching import Hit, ResultPage, Search, hit, page_through
from capgate.providers.wire import Account, Answer, as_query, bad_key, exchange, out_of_credit, with_version
from capgate.runtime.catalog.provider import Finished, VendorError, VendorFailed, Work

MOST_CHARACTERS, MOST_WORDS = 400, 50
_PAGE_SIZE = 20  # a full page costs no more than one result
_FRESHNESS = {"day": "pd", "week": "pw", "month": "pm", "year": "py"}


class _Web(BaseModel):
    results: list[dict[str, Any]] = []


class _Reply(BaseModel):
    type: Literal["search"] = "search"
    web: _Web | None = None  # absent when nothing matches


class Brave:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.origin = account.base_url

    async def start(self, work: Work) -> Finished:
        search = Search(**work.request)
        if not _fits(search.query):  # not a rejection, so that a vendor with no such limit is asked next
            raise VendorFailed(f"it takes a query of at most {MOST_WORDS} words")
        return await page_through(search, partial(self._page, work, search))

    async def _page(self, work: Work, search: Search, number: int) -> ResultPage:
        parameters = {
            "q": query_for(search),
            "count": _PAGE_SIZE,
            "offset": number or None,
            "freshness": search.recency and _FRESHNESS[search.recency],
            "text_decorations": False,
        }
        url = with_version(self.origin, "res/v1") / "web/search" % as_query({**work.model.fixed, **parameters})
        headers = {
            "X-Subscription-Token": self._account.key,
            "Accept": "application/json",
            "traceparent": work.traceparent,
        }
        answer = await exchange(self._account, "GET", url, headers=headers)
        if not answer.ok:
            raise _failure(answer)
        hits = [_hit(result) for result in (answer.parse(_Reply).web or _Web()).results]
        return ResultPage(hits, has_more=bool(hits) and answer.find("query", "more_results_available") is not False)


def query_for(search: Search) -> str:
    """An operator that does not fit is left out; its filter is still applied to the results."""
    query = search.query
    for operator in search.site_operators():
        if _fits(longer := f"{query} {operator}"):
            query = longer
    return query


def _fits(query: str) -> bool:
    return len(query) <= MOST_CHARACTERS and len(query.split()) <= MOST_WORDS


def _hit(result: dict[str, Any]) -> Hit:
    return hit(
        url=result.get("url"),
        title=result.get("title"),
        snippet=html.unescape(str(result.get("description") or "")),
        published=result.get("page_age") or result.get("age"),
    )


def _failure(answer: Answer) -> VendorError:
    code = answer.find("error", "code")
    if code == "SUBSCRIPTION_TOKEN_INVALID":  # it comes as a 422
        return bad_key(answer.status)
    limit, remaining, reset = (_windows(answer, name) for name in ("Limit", "Remaining", "Reset"))
    month_is_spent = remaining.get("month") == 0 and limit.get("month") != 0  # a limit of 0 is no limit
    if answer.status == 429 and (code == "QUOTA_LIMITED" or month_is_spent):
        return out_of_credit()
    return answer.failure(answer.find("error", "detail"), wait=reset.get("second"))


def _windows(answer: Answer, name: str) -> dict[str, int]:
    values = (value.strip() for value in answer.headers.get(f"X-RateLimit-{name}", "").split(","))
    return {window: int(v[:12]) for window, v in zip(("second", "month"), values, strict=False) if v.isdecimal()}
