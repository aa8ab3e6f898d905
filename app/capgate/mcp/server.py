"""Streamable HTTP, stateless: any process answers any request, in any protocol revision that the SDK knows."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, PaginatedRequestParams
from starlette.types import ASGIApp

from capgate import __version__
from capgate.infra.errors import GatewayError, Internal
from capgate.infra.strict_json import parse_json
from capgate.mcp import finding, results, tools
from capgate.runtime.context import Runtime

log = structlog.get_logger()

_PATIENCE = 56  # clients give up at 60 s


@asynccontextmanager
async def open_transport(rt: Runtime) -> AsyncIterator[ASGIApp]:
    """Whoever routes a request here has checked its key and body, and has set `state.caller` or `state.refusal`."""

    async def list_tools(_context: ServerRequestContext, _page: PaginatedRequestParams | None) -> ListToolsResult:
        return ListToolsResult(tools=tools.LISTED)

    async def call_tool(context: ServerRequestContext, asked: CallToolRequestParams) -> CallToolResult:
        assert context.request
        if refusal := getattr(context.request.state, "refusal", None):
            return results.refusal(rt, refusal)
        call = tools.Call(rt, context.request.state.caller, parse_json, answer_by=time.monotonic() + _PATIENCE)
        try:
            return await tools.call(call, asked.name, asked.arguments or {})
        except GatewayError as error:
            return results.refusal(rt, error)
        except Exception:  # the SDK would send the exception's own words
            log.exception("the request met a fault of ours")
            return results.refusal(rt, Internal())

    server = Server(
        "capgate",
        version=__version__,
        instructions=finding.instructions(rt.catalog),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    logging.getLogger("mcp").setLevel(logging.WARNING)  # it reports the end of a session after every request
    # No list of hosts or origins: those guard servers that trust whoever can reach them, and this one asks for a key.
    transport = StreamableHTTPSessionManager(
        server, stateless=True, json_response=True, max_request_body_size=rt.settings.max_json_bytes
    )
    async with transport.run():
        yield transport.handle_request
