"""An MCP server of the tenant's, on loopback, that a test can script."""

import json
import secrets

from aiohttp import web

from tests.support.client import ok
from tests.support.gateway import ALLOWED_HOST
from tests.support.loopback import LoopbackServer, Seen
from tests.support.waiting import eventually


def tool(name, description="", required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {"name": name, "description": description, "inputSchema": schema}


def text(words):
    return {"content": [{"type": "text", "text": words}]}


class McpServer(LoopbackServer):
    """Each path is a server. A tool echoes its arguments, unless `results` or `faults` has its name."""

    def __init__(self, page=50):
        self.tools, self.results, self.faults, self.seen, self.streams, self.page = {}, {}, {}, [], False, page
        super().__init__([web.route("*", "/{server}", self._handle)], ALLOWED_HOST)

    def mount(self, tenant, tools, name="wiki", seconds=120, **fields):
        """The server, once its tools are read."""
        self.tools[name] = tools
        ok(tenant.owner.post("/v1/servers", {"name": name, "url": f"{self.url}/{name}", **fields}), 201)
        return settled(tenant, name, seconds) if seconds else None

    def calls(self):
        return [each.json["params"] for each in self.seen if each.body and each.json.get("method") == "tools/call"]

    async def _handle(self, request):
        self.seen.append(seen := await Seen.of(request))
        if request.method != "POST" or "id" not in (message := seen.json):
            return web.Response(status=202)
        params = message.get("params", {})

        async def usual():
            headers = {"Mcp-Session-Id": secrets.token_hex(4)} if message["method"] == "initialize" else {}
            result = self._result(request.match_info["server"], message["method"], params)
            answer = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})
            if not self.streams:
                return web.json_response(text=answer, headers=headers)
            progress = json.dumps({"jsonrpc": "2.0", "method": "notifications/progress", "params": {}})
            events = f": hello\r\n\r\ndata:\r\n\r\ndata: {progress}\r\n\r\nevent: message\r\ndata: {answer}\r\n\r\n"
            return web.Response(text=events, content_type="text/event-stream", headers=headers)

        fault = self.faults.get(params.get("name") or message["method"])
        return await (fault(request, usual) if fault else usual())

    def _result(self, server, method, params):
        if method == "initialize":
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": server}}
        if method == "tools/list":
            start, tools = int(params.get("cursor", 0)), self.tools[server]
            more = {"nextCursor": str(start + self.page)} if start + self.page < len(tools) else {}
            return {"tools": tools[start : start + self.page], **more}
        return self.results.get(params["name"]) or text("done") | {"structuredContent": params["arguments"]}


def settled(tenant, name, seconds=120):
    def has_settled():
        return (server := ok(tenant.owner.get(f"/v1/servers/{name}")))["status"] != "indexing" and server

    return eventually(has_settled, seconds=seconds)


def found(client, query=None, **filters):
    """The names, best first."""
    params = {"query": query, **filters} if query else filters
    return [each["name"] for each in ok(client.get("/v1/capabilities", params=params))["data"]]
