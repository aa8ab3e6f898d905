"""SearXNG, a search engine that operators host themselves."""

import re
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from capgate.providers.wire import Account, exchange
from capgate.runtime.catalog.provider import Finished, VendorBusy, VendorFailed, Work

# A word that starts with one of these is a command to SearXNG; "!!" even redirects to an outside site.
_COMMAND = re.compile(r"(?<!\S)[!:<]\S*")


class _Reply(BaseModel):
    results: list[dict[str, Any]]
    unresponsive_engines: list[Any] = []


class SearXNG:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.origin = account.base_url

    async def start(self, work: Work) -> Finished:
        parameters = {"q": query_for(work.request), "format": "json"}
        if recency := work.request.get("recency"):
            parameters["time_range"] = recency
        key = self._account.key  # SearXNG has no keys, but a proxy in front of it may
        headers = {"Authorization": key and f"Bearer {key}", "traceparent": work.traceparent}
        answer = await exchange(self._account, "GET", self.origin / "search" % parameters, headers=headers)
        if answer.status == 403:
            raise VendorFailed("it answered 403: the operator must add json to search.formats in its settings.yml")
        if not answer.ok:
            raise answer.failure(answer.find("error"))
        reply = answer.parse(_Reply)
        if not reply.results and reply.unresponsive_engines:
            raise VendorBusy(f"its engines did not answer: {answer.quote(_engines(reply.unresponsive_engines))}")
        return Finished(data={"results": [_hit(each) for each in reply.results if isinstance(each.get("url"), str)]})


def query_for(request: dict[str, Any]) -> str:
    words = [_COMMAND.sub(lambda command: f'"{command[0]}"', request["query"])]
    if domains := request.get("domains"):
        words.append(" OR ".join(f"site:{domain}" for domain in domains))
    return " ".join(words)


def _engines(pairs: list[Any]) -> str:
    return ", ".join(": ".join(map(str, pair)) if isinstance(pair, list) else str(pair) for pair in pairs)


def _hit(result: dict[str, Any]) -> dict[str, Any]:
    return {
        "title": str(result.get("title") or result["url"]),
        "url": result["url"],
        "snippet": str(result.get("content") or ""),
        "published_at": _time(result.get("publishedDate")),
    }


def _time(text: Any) -> str | None:
    try:
        moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()
    except (TypeError, ValueError, OverflowError):
        return None
