"""Exa's search. A result has no snippet unless its highlights are asked for."""

from typing import Any

from pydantic import BaseModel

from capgate.providers.searching import Hit, Search, found, hit
from capgate.providers.wire import Account, Answer, exchange, without_gaps
from capgate.runtime.catalog.provider import Finished, VendorError, VendorFailed, VendorRefused, Work

_SPARE_RESULTS = 5  # few, because each is billed and Exa applies the filters itself
_SNIPPET_CHARACTERS = 500


class _Reply(BaseModel):
    results: list[dict[str, Any]]


class Exa:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.origin = account.base_url

    async def start(self, work: Work) -> Finished:
        search = Search(**work.request)
        since = search.since
        filters = {
            "includeDomains": search.domains or None,
            "excludeDomains": search.exclude_domains or None,
            "startPublishedDate": since and since.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
        }
        body = {
            "query": search.query,
            "numResults": search.count + (_SPARE_RESULTS if any(filters.values()) else 0),
            "contents": {"highlights": {"maxCharacters": _SNIPPET_CHARACTERS}},
        }
        answer = await exchange(
            self._account,
            "POST",
            self.origin / "search",
            headers={"x-api-key": self._account.key, "traceparent": work.traceparent},
            body={**work.model.fixed, **body, **without_gaps(filters)},
        )
        if not answer.ok:
            raise _failure(answer)
        return found(map(_hit, answer.parse(_Reply).results))


def _hit(result: dict[str, Any]) -> Hit:
    highlights = result.get("highlights")
    passages = " … ".join(map(str, highlights)) if isinstance(highlights, list) else None
    return hit(
        url=result.get("url"),
        title=result.get("title"),
        snippet=passages or result.get("text"),
        published=result.get("publishedDate"),
    )


def _failure(answer: Answer) -> VendorError:
    words = answer.find("error")
    if answer.status != 403:
        return answer.failure(words)
    # Never the key: either the content policy, or something that the operator's plan lacks.
    if "CONTENT" in str(answer.find("tag")):
        return VendorRefused(answer.quote(words))
    return VendorFailed(f"it answered 403: {answer.quote(words)}")
