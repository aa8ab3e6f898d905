"""The same chain with no gateway: a script that calls the first vendor itself."""

import http.client
import json
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from yarl import URL

from benchmarks.chains.chain import FAL, STEPS
from tests.support import media
from tests.support.vendors import fal

# As vendors' SDKs do: only the call that failed is repeated, whichever way it failed.
PLAIN_RETRIES = (0.25, 0.5, 1)
POLL_SECONDS = 0.1


class CallFailed(Exception):
    pass


class Direct:
    def __init__(self, url: str, retry_delays: Sequence[float]) -> None:
        self._url, self._retry_delays = url, retry_delays
        self.refused = 0

    def finishes(self, prompt: str) -> bool:
        draw, edit, upscale, video, speech = (step.upstream(FAL) for step in STEPS)
        try:
            picture = self._make(draw, prompt=prompt)
            picture = self._make(edit, prompt=prompt, image=media.data_uri(picture))
            picture = self._make(upscale, image=media.data_uri(picture))
            self._make(video, prompt=prompt, image=media.data_uri(picture), duration=1)
            self._make(speech, prompt=prompt)
        except CallFailed:
            return False
        return True

    def _make(self, model: str, **given: Any) -> bytes:
        status = ticket = json.loads(self._call(f"{self._url}/{model}", json.dumps(given)))
        while status["status"] != "COMPLETED":
            time.sleep(POLL_SECONDS)
            status = json.loads(self._call(ticket["status_url"]))
        result = json.loads(self._call(ticket["response_url"]))
        file = result.get("image") or result.get("video") or result.get("audio") or result["images"][0]
        return self._call(file["url"])

    def _call(self, url: str, body: str | None = None) -> bytes:
        for delay in self._retry_delays:
            try:
                return self._call_once(URL(url), body)
            except CallFailed:
                time.sleep(delay)
        return self._call_once(URL(url), body)

    def _call_once(self, url: URL, body: str | None) -> bytes:
        """By http.client, because it repeats nothing unasked."""
        headers = {"Authorization": f"Key {fal.KEY}", "Content-Type": "application/json"}
        try:
            with closing(http.client.HTTPConnection(url.authority, timeout=60)) as connection:
                connection.request("POST" if body else "GET", url.path, body, headers)
                answer = connection.getresponse()
                if answer.status >= 400:
                    raise CallFailed
                return answer.read()
        except OSError as error:
            self.refused += isinstance(error, ConnectionRefusedError)
            raise CallFailed from None
