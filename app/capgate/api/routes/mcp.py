"""The door to `capgate.mcp`. It is a tenant's route like any other, with the same key, rate and limits on JSON.

Clients hide an HTTP error from their model. So where the door refuses a known tenant's tool call, the call still goes
in, without its arguments, to be answered with that refusal as a tool error.
"""

import asyncio
import codecs
import json
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from starlette.types import Message, Receive, Scope, Send

from capgate.api.access import Handler, Rt, TenantRoute
from capgate.api.parsing import JsonRequest, declared_length
from capgate.infra.errors import GatewayError, InvalidInput, RateLimited, TenantSuspended, TooLarge
from capgate.mcp.wording import reword_error

_AFTER_THE_KEY = (TenantSuspended, RateLimited, InvalidInput, TooLarge)
_LARGEST_REFUSED_CALL = 256 * 1024  # what a refused request may still make us parse; more than a model writes at once


class McpRoute(TenantRoute):
    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def refusing_audibly(request: Request) -> Response:
            try:
                return await handle(request)
            except GatewayError as error:
                is_worth_reading = isinstance(error, _AFTER_THE_KEY) and _is_small(request)
                if is_worth_reading and (call := await asyncio.to_thread(_bare_call, await request.body())):
                    request.state.refusal = error
                    return _HandedOver(call)
                reword_error(error, request.state.rt.settings.public_url)
                raise

        return refusing_audibly


def _is_small(request: Request) -> bool:
    return 0 < (declared_length(request) or 0) <= _LARGEST_REFUSED_CALL


def _bare_call(body: bytes) -> bytes | None:
    """The tool call in a body, if it is one, without its arguments. This parser takes what ours refuses."""
    with suppress(ValueError, RecursionError):
        match json.loads(body):
            case {"method": "tools/call", "id": _, "params": dict(params)} as message:
                return json.dumps(message | {"params": params | {"arguments": {}}}).encode()
    return None


class _HandedOver(Response):
    """Lets the SDK answer a request whose body has been read already."""

    def __init__(self, body: bytes) -> None:
        super().__init__()
        self._unread: list[Message] = [{"type": "http.request", "body": body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return self._unread.pop() if self._unread else await receive()

        others = [header for header in scope["headers"] if header[0] not in (b"content-type", b"content-length")]
        await scope["state"]["mcp"](
            {**scope, "headers": [*others, (b"content-type", b"application/json")]}, replay, send
        )


router = APIRouter(route_class=McpRoute, include_in_schema=False)


@router.post("/mcp")
@router.post("/mcp/")  # some clients do not follow a redirect, and others drop the key
async def mcp(rt: Rt, request: Request) -> Response:
    if _is_small(request):
        await request.body()  # keeps it, in case it is refused
    checked = await JsonRequest.read(request, rt.settings)
    return _HandedOver((await checked.body()).removeprefix(codecs.BOM_UTF8))
