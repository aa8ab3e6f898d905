"""Where Gemini is, how it is called, and what its errors mean. Its two APIs spell them differently."""

import re
from typing import Any

from yarl import URL

from capgate.infra.http import same_origin
from capgate.providers.wire import Account, Answer, bad_key, exchange, out_of_credit, with_any_version
from capgate.runtime.catalog.provider import VendorError, VendorFailed, VendorRefused, Work

# The version that Google's discovery document describes, and the only one with the `-latest` aliases.
USUAL_VERSION = "v1beta"
GOOGLE = URL("https://generativelanguage.googleapis.com")
_FILE = re.compile(r"(?:^|/)(files/[\w-]+)(?::download)?$", re.ASCII)
_DURATION = re.compile(r"\d{1,9}(?:\.\d+)?s", re.ASCII)
_REFUSAL = re.compile(r"safety|prohibited|blocklist|recitation|content[ _](?:blocked|filter|policy)", re.IGNORECASE)


class Api:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.base = with_any_version(account.base_url, USUAL_VERSION)
        self.key_header = {"x-goog-api-key": account.key} if account.key else {}

    async def submit(self, path: str, work: Work, body: dict[str, Any]) -> Answer:
        headers = {**self.key_header, "traceparent": work.traceparent}
        answer = await exchange(self._account, "POST", self.base / path, headers=headers, body=body, paid=True)
        if not answer.ok:
            raise failure(answer)
        return answer

    async def ask(self, method: str, path: str, **options: Any) -> Answer:
        return await exchange(self._account, method, self.base / path, headers=self.key_header, **options)

    def own_file(self, uri: str) -> str | None:
        """`files/ID`, where the link is to Gemini's own store. Through a proxy, links still name Google's host."""
        try:
            url = URL(uri)
            is_own = not url.absolute or same_origin(url, self.base) or same_origin(url, GOOGLE)
        except ValueError:
            return None
        name = _FILE.search(url.path)
        return name[1] if name and is_own else None

    def download_link(self, file: str) -> str:
        return str((self.base / f"{file}:download").with_query(alt="media"))


def seconds_in(duration: object) -> float | None:
    """Google writes a length of time as '1.5s'."""
    return float(duration[:-1]) if isinstance(duration, str) and _DURATION.fullmatch(duration) else None


def is_refusal(words: str) -> bool:
    """Interactions has no closed list of codes for it."""
    return bool(_REFUSAL.search(words))


def failure(answer: Answer) -> VendorError:
    code, status, message, listed = (answer.find("error", name) for name in ("code", "status", "message", "details"))
    details = _objects(listed)
    if any(str(detail.get("reason")).startswith("API_KEY_") for detail in details):
        return bad_key(answer.status)  # it comes as a 400
    if answer.status == 429 and "credits are depleted" in str(message):
        return out_of_credit()
    quotas = (str(each.get("quotaId")) for detail in details for each in _objects(detail.get("violations")))
    if code == "quota_exceeded" or any("PerDay" in quota for quota in quotas):
        return VendorFailed("the operator's daily quota there is spent")  # a 429, but no short wait will help
    if status == "FAILED_PRECONDITION":  # a 400 about the account's billing or region, not about the input
        return VendorFailed(f"it does not serve the operator's account: {answer.quote(message)}")
    if answer.status == 400 and isinstance(code, str) and is_refusal(code):
        return VendorRefused(answer.quote(message or code))
    waits = (seconds_in(detail.get("retryDelay")) for detail in details)
    return answer.failure(message, wait=next((wait for wait in waits if wait is not None), None))


def _objects(listed: object) -> list[dict[str, Any]]:
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
