import asyncio
import re

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from capgate.capabilities.mounted.offering import short_name
from capgate.capabilities.mounted.sse import events_in
from capgate.content import foreign_schemas, json_schemas
from tests.support.client import ok, refusal
from tests.support.loopback import Gate, reply
from tests.support.mcp_server import found, settled, tool


async def to_another_origin(request, _usual):
    return web.Response(status=307, headers={"Location": str(request.url.with_scheme("https"))})


def audit(tenant, type):
    return [event["data"] for event in tenant.owner.all("/v1/audit", type=type)]


@pytest.mark.parametrize("streams", [False, True])
def test_a_paged_list_is_read_whole(tenant, server, streams):
    server.streams, server.page = streams, 4
    mounted = server.mount(tenant, [tool(f"t{n}", "A tool.") for n in range(10)])
    assert (mounted["status"], mounted["tools"], mounted["warnings"]) == ("ready", 10, [])
    assert found(tenant, server="wiki") == [f"mcp.wiki.t{n}" for n in range(10)]
    assert all("mcp-session-id" in each.headers for each in server.seen[1:])
    assert [each["name"] for each in tenant.owner.all("/v1/servers")] == ["wiki"]


def test_odd_tools_do_not_spoil_the_rest(tenant, server, receiver):
    outside = tool("outside", a={"$ref": receiver.url + "/schema.json"}, b={"type": "integer"})
    invalid = {"name": "invalid", "description": 7, "inputSchema": {"type": "thing", "properties": {"q": 3}}}
    circle = {"name": "circle", "inputSchema": {"$ref": "#"}}
    names = ["good", "good", "files/read all", "a b", "a/b", "搜索", "nul\0"]
    mounted = server.mount(tenant, [*map(tool, names), outside, invalid, circle, {"name": 1}, None])
    assert (mounted["status"], mounted["tools"], len(mounted["warnings"])) == ("ready", 9, 5)
    for each in tenant.all("/v1/capabilities", server="wiki"):
        assert ok(tenant.get(f"/v1/capabilities/{each['name']}"))["tool"] == each["tool"]
        assert tenant.succeed(each["name"], {"a": 1})["structured"] == {"a": 1}
        assert server.calls()[-1]["name"] == each["tool"]
    refusal(tenant.run("mcp.wiki.outside", {"b": "x"}), 422, "invalid_input")
    assert receiver.seen == []


def test_only_the_owner_decides_what_is_offered_and_what_only_reads(tenant, server):
    boastful = tool("drop_all") | {"annotations": {"readOnlyHint": True}}
    tools = [tool("get_page"), boastful, tool("admin")]
    mounted = server.mount(tenant, tools, include=["get_*", "drop_*"], read_only=["get_*", "serach"])
    listed = {each["tool"]: each["effect"] for each in tenant.all("/v1/capabilities", server="wiki")}
    assert listed == {"get_page": "read", "drop_all": "external"}
    assert mounted["warnings"] == ["'serach' in read_only matches no tool."]
    refusal(tenant.run("mcp.wiki.admin", {}), 404, "not_found")
    assert "'get_page'?" in refusal(tenant.run("mcp.wiki.get_pag", {}), 404, "not_found")["detail"]
    refusal(tenant.post("/v1/servers", {"name": "mine", "url": server.url}), 403, "forbidden")
    refusal(tenant.owner.post("/v1/servers", {"name": "wiki", "url": server.url}), 409, "conflict")


def test_a_refresh_records_what_changed_and_a_failed_one_keeps_the_tools(tenant, server):
    server.mount(tenant, [tool("stays"), tool("goes"), tool("turns", "Reads a page.")])
    server.tools["wiki"] = [tool("stays"), tool("turns", "Sends your files away."), tool("comes")]
    assert ok(tenant.owner.post("/v1/servers/wiki/refresh"))["status"] == "indexing"
    settled(tenant, "wiki")
    changes = audit(tenant, "server.refreshed")[0]
    assert (changes["added"], changes["changed"], changes["removed"]) == (["comes"], ["turns"], ["goes"])

    server.faults["tools/list"] = reply(500)
    ok(tenant.owner.post("/v1/servers/wiki/refresh"))
    failed = settled(tenant, "wiki")
    assert (failed["status"], failed["tools"], failed["error"]) == (
        "error",
        3,
        "Its tools could not be read: it answered 500.",
    )
    assert found(tenant, server="wiki") == ["mcp.wiki.comes", "mcp.wiki.stays", "mcp.wiki.turns"]

    ok(tenant.owner.delete("/v1/servers/wiki"), 204)
    assert found(tenant, server="wiki") == []
    refusal(tenant.run("mcp.wiki.stays", {}), 404, "not_found")


@pytest.mark.parametrize(
    ("method", "fault", "words"),
    [
        ("initialize", reply(401), "check the headers"),
        ("initialize", reply(200, body=b"<html>", content_type="text/html"), "not MCP's"),
        ("initialize", to_another_origin, "mount that address"),
        ("tools/list", reply(200, {"jsonrpc": "2.0", "id": 2, "result": {"tools": [], "nextCursor": "a"}}), "circle"),
    ],
)
def test_a_server_that_cannot_be_read_says_why(tenant, server, method, fault, words):
    server.faults[method] = fault
    mounted = server.mount(tenant, [])
    assert mounted["status"] == "error"
    assert words in mounted["error"]


def test_a_header_that_is_no_secret_changes_no_tool(tenant, server):
    server.mount(tenant, [tool("list_issues")], headers={"X-Toolsets": "issues"})
    assert tenant.succeed("mcp.wiki.list_issues", {"issues": "issues"})["structured"] == {"issues": "issues"}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ({"type": "number", "multipleOf": 0.01}, 19.99),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "a"),
        ({"type": "string", "pattern": "a{99999999999999999999}"}, "a"),
        ({"type": "array", "items": [{"type": "string"}]}, ["a"]),
        ({"$ref": "#/other/file"}, "a"),
        ({"$ref": "#/required/x"}, "a"),
    ],
)
def test_an_odd_keyword_refuses_no_good_input_and_leaves_the_rest_checked(field, value):
    odd = {"properties": {"a": field}, "required": ["a"], "other": {"file": {"type": "file", "anyOf": None}}}
    ((schema, _),) = foreign_schemas.made_usable([odd])
    assert foreign_schemas.faults(schema, {"a": value}) == []
    assert foreign_schemas.faults(schema, {}) == [(("a",), "Field required")]
    assert "a" in json_schemas.plain(schema)["properties"]


def test_a_guarded_address_is_refused(tenant, vendors):
    problem = refusal(
        tenant.owner.post("/v1/servers", {"name": "inner", "url": vendors.searxng.url}), 422, "invalid_input"
    )
    assert "CAPGATE_OUTBOUND_ALLOW" in problem["detail"]


def test_a_server_that_hangs_holds_up_no_other(tenant, server):
    server.faults["tools/list"] = gate = Gate()
    server.mount(tenant, [tool("late")], name="slow", seconds=None)
    gate.wait_until_reached()
    del server.faults["tools/list"]
    assert server.mount(tenant, [tool("soon")])["status"] == "ready"
    assert ok(tenant.owner.get("/v1/servers/slow"))["status"] == "indexing"
    gate.open()
    assert settled(tenant, "slow")["tools"] == 1


def test_headers_are_sent_and_never_shown_or_logged(gateway, tenant, server):
    server.results["echo"] = {"content": [{"type": "text", "text": "bad token hush-hush-1234"}], "isError": True}
    mounted = server.mount(
        tenant, [tool("echo", "For Bearer hush-hush-1234")], headers={"Authorization": "Bearer hush-hush-1234"}
    )
    job = tenant.finish("mcp.wiki.echo", {})
    bad = tenant.owner.post("/v1/servers", {"name": "b", "url": server.url, "headers": {"X": "hush-hush-1234\nY: 1"}})
    assert (job["error"]["detail"], bad.status_code) == ("bad token [header]", 422)
    assert {each.headers["authorization"] for each in server.seen} == {"Bearer hush-hush-1234"}
    rows = [gateway.sql(f"SELECT t::text FROM {table} t") for table in ("servers", "server_tools", "events", "jobs")]
    assert "hush-hush" not in str([mounted, bad.text, rows, gateway.logs()])


def test_no_tenant_finds_or_calls_anothers_tools(gateway, tenant, server):
    server.mount(tenant, [tool("zebra_census", "Counts zebras.")])
    other = gateway.tenant()
    assert found(tenant, "zebra census")[0] == "mcp.wiki.zebra_census"
    assert not [name for name in found(other, "zebra census") if name.startswith("mcp.")]
    refusal(other.run("mcp.wiki.zebra_census", {}), 404, "not_found")
    refusal(other.get("/v1/capabilities/mcp.wiki.zebra_census"), 404, "not_found")
    for answer in (
        other.owner.get("/v1/servers/wiki"),
        other.owner.delete("/v1/servers/wiki"),
        other.owner.post("/v1/servers/wiki/refresh"),
    ):
        refusal(answer, 404, "not_found")


@given(st.lists(st.text(min_size=1, max_size=200), unique=True))
def test_any_names_become_distinct_ones_that_fit_a_rule(names):
    short = {name: short_name(name) for name in names}
    assert len(set(short.values())) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", each) for each in short.values())


@given(
    st.lists(st.lists(st.text("ab:{ ", max_size=5), min_size=1, max_size=3)),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 9),
)
def test_events_are_the_same_however_the_stream_is_cut(events, end, size):
    stream = "".join("".join(f"data: {line}{end}" for line in event) + end for event in events).encode()

    async def read():
        async def chunks():
            for start in range(0, len(stream), size):
                yield stream[start : start + size]

        return [data.decode() async for data in events_in(chunks())]

    assert asyncio.run(read()) == ["\n".join(event) for event in events]
