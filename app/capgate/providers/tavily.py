"""Tavily's search."""

from typing import Any

from pydantic import BaseModel

from capgate.providers.searching import Search, found, hit
from capgate.providers.wire import Account, exchange, out_of_credit, without_gaps
from capgate.runtime.catalog.provider import Finished, Work

_MOST_RESULTS = 20  # they cost no more than one, and there is no second page
_OVER_A_SPENDING_LIMIT = (432, 433)


class _Reply(BaseModel):
    results: list[dict[str, Any]]


class Tavily:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.origin = account.base_url

    async def start(self, work: Work) -> Finished:
        search, key = Search(**work.request), self._account.key
        body = {
            "query": search.query,
            "max_results": _MOST_RESULTS,
            "time_range": search.recency,
            "include_domains": search.domains or None,
            "exclude_domains": search.exclude_domains or None,
        }
        answer = await exchange(
            self._account,
            "POST",
            self.origin / "search",
            headers={"Authorization": key and f"Bearer {key}", "traceparent": work.traceparent},
            body={**work.model.fixed, **without_gaps(body)},
        )
        if answer.status in _OVER_A_SPENDING_LIMIT:
            raise out_of_credit()
        if not answer.ok:
            raise answer.failure(answer.find("detail", "error"))
        return found(
            hit(url=r.get("url"), title=r.get("title"), snippet=r.get("content"), published=r.get("published_date"))
            for r in answer.parse(_Reply).results
        )
