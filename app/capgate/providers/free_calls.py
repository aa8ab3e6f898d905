"""For each kind of vendor that has one, a request that costs nothing and tries the address and the key."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from capgate.providers.wire import Account, Answer, bad_key, exchange, with_any_version


@dataclass(frozen=True)
class FreeCall:
    method: str
    path: str
    header: str = "Authorization"
    before_key: str = "Bearer "
    version: str = ""
    """Goes before the path, unless the base URL ends in one."""

    async def send(self, account: Account) -> Answer:
        """A 404 is an answer: a compatible server need not have the route. Other failures are `VendorError`s."""
        base = with_any_version(account.base_url, self.version) if self.version else account.base_url
        headers = {self.header: account.key and self.before_key + account.key}
        answer = await exchange(account, self.method, base / self.path, headers=headers)
        if answer.status == 400 and "API_KEY_" in str(answer.json):  # Gemini
            raise bad_key(answer.status)
        if not answer.ok and answer.status != 404:
            raise answer.failure()
        return answer


# At their configured hosts, fal, Brave and Exa answer only requests for work.
FREE_CALLS = {
    "openai": FreeCall("GET", "models"),
    "replicate": FreeCall("GET", "account", version="v1"),
    "gemini": FreeCall("GET", "models", "x-goog-api-key", "", version="v1beta"),
    "elevenlabs": FreeCall("GET", "models", "xi-api-key", "", version="v1"),
    "tavily": FreeCall("GET", "usage"),
    "firecrawl": FreeCall("GET", "team/credit-usage", version="v2"),
    "searxng": FreeCall("GET", "healthz"),
}


def shutdown_dates(answer: Answer) -> dict[str, date]:
    """By upstream id, from a list of models in OpenAI's shape."""
    listed, dates = answer.find("data"), {}
    for model in listed if isinstance(listed, list) else ():
        with suppress(KeyError, TypeError, ValueError):
            dates[model["id"]] = date.fromisoformat(model["shutdown_date"][:10])
    return dates
