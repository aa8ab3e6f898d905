"""A client for MCP over streamable HTTP: the handshake, one request at a time, and no second try.

The SDK's client is not used, because requests must go through the guarded client, must never be sent again, and must
give the rest of a tool list even when one tool in it is malformed.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import pydantic_core

from capgate import __version__
from capgate.capabilities.mounted.sse import events_in
from capgate.infra.errors import FetchFailed, GatewayError
from capgate.infra.http import CONNECT_SECONDS, as_written, at_most, follow, read_at_most, same_origin
from capgate.infra.text import clean, shorten
from capgate.runtime.context import Runtime

HANDSHAKE_REVISION, STATELESS_REVISION = "2025-11-25", "2026-07-28"
HANDSHAKE_SECONDS = 20
_CLIENT = {"name": "capgate", "version": __version__}
_MOST_REDIRECTS = 3
_NAMES_A_SECRET = re.compile("auth|key|token|secret|pass|cookie|credential|signature", re.IGNORECASE)
_SHORTEST_SECRET, _LONG = 6, 24
_SENT_BACK = ("nextCursor", "protocolVersion")
_OFF_THE_LOOP_BYTES = 64 * 1024
_NO_HANDSHAKE = (-32022, -32601)  # an unsupported revision, and an unknown method


class NotTaken(Exception):
    """The server did not take the request."""


class NoAnswer(Exception):
    """It may have taken it."""


class Refused(Exception):
    """It answered with a JSON-RPC error."""

    def __init__(self, error: Mapping[str, Any]) -> None:
        super().__init__(shorten(str(error.get("message") or "an error with no message"), 1000))
        self.code = error.get("code")


class Session:
    def __init__(self, rt: Runtime, url: str, headers: Mapping[str, str]) -> None:
        self._rt, self._url, self._count, self._is_stateless = rt, as_written(url), 0, False
        self._headers = {**headers, "Accept": "application/json, text/event-stream"}
        secret = (value for name, value in headers.items() if _NAMES_A_SECRET.search(name) or len(value) >= _LONG)
        parts = (part for value in secret for part in (value, value.partition(" ")[2]))
        self._secrets = [part for part in parts if len(part) >= _SHORTEST_SECRET]

    async def request(self, method: str, params: dict[str, Any], schema: Any = None) -> dict[str, Any]:
        self._count += 1
        headers = {}
        if self._is_stateless:
            headers = _routing_headers(method, params, schema)
            about = {"protocolVersion": STATELESS_REVISION, "clientInfo": _CLIENT, "clientCapabilities": {}}
            params = params | {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in about.items()}}
        async with self._post({"id": self._count, "method": method, "params": params}, headers) as response:
            if method == "initialize" and (session_id := response.headers.get("Mcp-Session-Id")):
                self._headers["Mcp-Session-Id"] = session_id
            answer = await self._answer(response)
        if isinstance(error := answer.get("error"), dict):
            raise Refused(error)
        if not isinstance(result := answer.get("result"), dict):
            raise NoAnswer("its answer is not MCP's")
        return result

    async def begin(self) -> None:
        hello = {"protocolVersion": HANDSHAKE_REVISION, "capabilities": {}, "clientInfo": _CLIENT}
        try:
            revision = (await self.request("initialize", hello)).get("protocolVersion")
        except Refused as refusal:
            if refusal.code not in _NO_HANDSHAKE:
                raise
            self._is_stateless, revision = True, STATELESS_REVISION
        if not (isinstance(revision, str) and re.fullmatch(r"[\w.-]{1,40}", revision, re.ASCII)):
            raise NoAnswer("its answer is not MCP's")
        self._headers["MCP-Protocol-Version"] = revision
        if not self._is_stateless:
            await self._tell({"method": "notifications/initialized"})

    async def end(self) -> None:
        if "Mcp-Session-Id" in self._headers:
            with suppress(GatewayError, TimeoutError, ValueError):
                async with asyncio.timeout(2), self._rt.http.request("DELETE", self._url, headers=self._headers):
                    pass

    async def _tell(self, message: dict[str, Any]) -> None:
        async with self._post(message, {}):
            pass

    @asynccontextmanager
    async def _post(self, message: dict[str, Any], headers: dict[str, str]) -> AsyncIterator[aiohttp.ClientResponse]:
        options: dict[str, Any] = {
            "json": {"jsonrpc": "2.0", **message},
            "timeout": aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
        }
        try:
            for _ in range(_MOST_REDIRECTS):
                async with self._rt.http.request(
                    "POST", self._url, headers=self._headers | headers, **options
                ) as response:
                    if response.status not in (307, 308):
                        yield response
                        return
                    # The headers are for this origin alone.
                    if not same_origin(
                        onward := follow(str(self._url), response.headers.get("Location", "")), self._url
                    ):
                        raise NotTaken(f"it redirects to {onward.origin()}; mount that address instead")
                    self._url = onward
        except FetchFailed as failure:
            raise NoAnswer(failure.detail.rstrip(".")) from None
        raise NotTaken("it redirects too often")

    async def _answer(self, response: aiohttp.ClientResponse) -> dict[str, Any]:
        limit, status = self._rt.settings.max_fetch_bytes, response.status
        if response.ok and response.content_type == "text/event-stream":
            async for data in events_in(at_most(response.content.iter_any(), limit, "The server's answer")):
                message = await self._read(data)
                if "method" not in message and message.get("id") == self._count:
                    return message
                if "method" in message and "id" in message:  # it waits for our answer, and we offer it nothing
                    reply = (
                        {"result": {}}
                        if message["method"] == "ping"
                        else {"error": {"code": -32601, "message": "Not offered"}}
                    )
                    await self._tell({"id": message["id"], **reply})
            raise NoAnswer("its stream ended before its answer")
        message = await self._read(await read_at_most(response.content.iter_any(), limit, "The server's answer"))
        if status in (401, 403):
            raise NotTaken(f"it answered {status}: check the headers that it was mounted with")
        if 200 <= status < 300 or (status in (400, 404) and "jsonrpc" in message):
            return message
        hint = ": is this its streamable HTTP endpoint?" if status in (404, 405) or status < 400 else ""
        raise (NotTaken if status < 500 or status == 503 else NoAnswer)(f"it answered {status}{hint}")

    async def _read(self, data: bytes) -> dict[str, Any]:
        return await asyncio.to_thread(self._parsed, data) if len(data) > _OFF_THE_LOOP_BYTES else self._parsed(data)

    def _parsed(self, data: bytes) -> dict[str, Any]:
        try:
            message = pydantic_core.from_json(data.decode(errors="replace").removeprefix("\ufeff"), allow_inf_nan=False)
        except ValueError:
            return {}
        return dict(self._scrubbed(message, self._rt.settings.max_json_depth)) if isinstance(message, dict) else {}

    def _scrubbed(self, value: Any, levels: int) -> Any:
        """Servers quote the credentials that they were sent. What lies deeper than can be stored is dropped."""
        if isinstance(value, dict) and levels:
            return {
                clean(key): clean(item)
                if key in _SENT_BACK and isinstance(item, str)
                else self._scrubbed(item, levels - 1)
                for key, item in value.items()
            }
        if isinstance(value, list) and levels:
            return [self._scrubbed(item, levels - 1) for item in value]
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, "[header]")
            return clean(value)
        return None if isinstance(value, dict | list) else value


@asynccontextmanager
async def opened(rt: Runtime, url: str, headers: Mapping[str, str]) -> AsyncIterator[Session]:
    """Whatever goes wrong before it yields is `NotTaken`, or the guard's refusal."""
    session = Session(rt, url, headers)
    try:
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                await session.begin()
        except (NoAnswer, Refused, TimeoutError) as failure:
            raise NotTaken(str(failure) or "no answer came in time") from None
        yield session
    finally:
        await session.end()


def _routing_headers(method: str, params: Mapping[str, Any], schema: Any) -> dict[str, str]:
    from mcp.shared import inbound  # the SDK is slow to load, and few servers need this

    if "name" not in params:
        return {"Mcp-Method": method}
    mirrored = inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), params["arguments"])
    return {"Mcp-Method": method, "Mcp-Name": inbound.encode_header_value(params["name"]), **mirrored}
