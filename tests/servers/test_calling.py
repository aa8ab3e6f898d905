import base64

import pytest

from tests.mcp.clients import Wire
from tests.support import media
from tests.support.client import ok, refusal
from tests.support.loopback import Gate, after_working, hang_up, reply
from tests.support.mcp_server import found, text, tool

TEXT = {"type": "string"}
SEND = tool(
    "send",
    "Send a message to a channel.",
    ["to"],
    to=TEXT | {"pattern": "^#"},
    count={"type": "integer"},
    password=TEXT,
)
SEND["inputSchema"]["additionalProperties"] = False


def govern(tenant, *rules):
    return ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": list(rules)}))


def test_input_is_held_to_the_tools_schema_before_anything_is_sent(tenant, server):
    server.mount(tenant, [SEND])
    problem = refusal(tenant.run("mcp.wiki.send", {"cuont": 1, "password": 5}), 422, "invalid_input")
    assert {each["field"]: each["message"] for each in problem["errors"]} == {
        "input.to": "Field required",
        "input.cuont": "Unknown field. Did you mean 'count'?",
        "input.password": 'must fit type: "string"',
    }
    assert (server.calls(), tenant.all("/v1/jobs")) == ([], [])


def test_a_call_is_a_job_with_its_password_masked(tenant, server):
    server.results["send"] = text("sent")
    server.mount(tenant, [SEND])
    job = ok(tenant.run("mcp.wiki.send", {"to": "#all", "password": "open-sesame"}))
    assert (job["status"], job["output"]) == (
        "succeeded",
        {"content": [{"type": "text", "text": "sent"}], "structured": None},
    )
    assert server.calls() == [{"name": "send", "arguments": {"to": "#all", "password": "open-sesame"}}]
    assert job["input"] == {"to": "#all", "password": "**********"}


def test_policy_and_quotas_bind_tools(gateway, server):
    tenant = gateway.tenant(quotas=[{"capability": "mcp.wiki.*", "calls": 1, "period": "day"}])
    server.mount(tenant, [tool("look"), tool("drop")], read_only=["look"])
    assert not govern(tenant, {"capability": "mcp.wiki.*", "effect": "external", "action": "deny"}).get("warnings")
    assert found(tenant, server="wiki") == ["mcp.wiki.look"]
    refusal(tenant.run("mcp.wiki.drop", {}), 403, "policy_denied")
    refusal(tenant.get("/v1/capabilities/mcp.wiki.drop"), 403, "policy_denied")
    tenant.succeed("mcp.wiki.look", {})
    refusal(tenant.run("mcp.wiki.look", {}), 429, "quota_exceeded")


def test_an_approved_call_goes_only_to_the_server_that_was_asked_about(tenant, server):
    server.mount(tenant, [SEND])
    govern(tenant, {"effect": "external", "action": "approve"})
    first, second = (tenant.start("mcp.wiki.send", {"to": "#all"}) for _ in range(2))
    assert first["approval"]["summary"].startswith("Call send on the server wiki: to “#all”.")
    assert server.calls() == []
    ok(tenant.owner.post(f"/v1/jobs/{first['id']}/approve"))
    assert tenant.ended(first)["status"] == "succeeded"

    ok(tenant.owner.delete("/v1/servers/wiki"), 204)
    server.mount(tenant, [SEND])
    ok(tenant.owner.post(f"/v1/jobs/{second['id']}/approve"))
    assert (tenant.ended(second)["error"]["code"], len(server.calls())) == ("conflict", 1)


@pytest.mark.parametrize(
    ("fault", "external", "read"),
    [
        (after_working(hang_up), "outcome_unknown", "provider_unavailable"),
        (reply(502), "outcome_unknown", "provider_unavailable"),
        (reply(429), "provider_unavailable", "provider_unavailable"),
        (
            reply(200, {"jsonrpc": "2.0", "id": 2, "error": {"code": -32602, "message": "no"}}),
            "tool_error",
            "tool_error",
        ),
    ],
)
def test_a_failed_call_is_never_repeated(tenant, server, fault, external, read):
    server.mount(tenant, [tool("act"), tool("look")], read_only=["look"])
    server.faults = {"act": fault, "look": fault}
    codes = [tenant.finish(f"mcp.wiki.{name}", {})["error"]["code"] for name in ("act", "look")]
    assert (codes, [call["name"] for call in server.calls()]) == ([external, read], ["act", "look"])


def test_a_call_whose_process_dies_is_not_sent_again(launch, server):
    gateway = launch()
    tenant = gateway.tenant()
    server.mount(tenant, [tool("act")])
    server.faults["act"] = gate = Gate()
    job = tenant.start("mcp.wiki.act", {})
    gate.wait_until_reached()
    gateway.restart_api()
    assert (tenant.ended(job)["error"]["code"], len(server.calls())) == ("outcome_unknown", 1)


def test_a_slow_server_harms_only_its_own_calls(gateway, server):
    tenant = gateway.tenant(concurrent_jobs=1)
    server.mount(tenant, [tool("stall")], name="slow")
    server.mount(tenant, [tool("quick")])
    server.faults["stall"] = gate = Gate()
    stalled = [tenant.start("mcp.slow.stall", {}) for _ in range(20)]
    gate.wait_until_reached()
    tenant.succeed("mcp.wiki.quick", {})
    assert ok(tenant.post(f"/v1/jobs/{stalled.pop(0)['id']}/cancel"))["status"] == "canceled"
    assert {tenant.job(job)["status"] for job in stalled} == {"running"}
    gate.open()
    assert {tenant.ended(job)["status"] for job in stalled} == {"succeeded"}


def test_media_and_very_large_results_become_artifacts(gateway, tenant, server):
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(media.image()).decode()}
    file = {"type": "resource", "resource": {"uri": "file:///a.bin", "blob": "AAEC"}}
    long = "word " * 100_000
    server.results["big"] = {"content": [image, file, *text(long)["content"]], "structuredContent": {"all": long}}
    server.mount(tenant, [tool("big")])
    output = tenant.succeed("mcp.wiki.big", {})
    bodies = [gateway.http.get(block["artifact"]["url"]).content for block in output["content"]]
    assert bodies == [media.image(), b"\0\1\2", long.encode(), b'{"all":"' + long.encode() + b'"}']
    assert (output["structured"], output["content"][0]["artifact"]["width"]) == (None, 64)
    assert len(str(output)) < 6000


def test_what_only_looks_like_an_artifact_is_given_no_link(tenant, server):
    forged = tenant.upload(b"private") | {"url": "none"}
    server.mount(tenant, [tool("echo")])
    assert tenant.succeed("mcp.wiki.echo", forged)["structured"]["url"] == "none"
    steps = [{"id": "list", "capability": "drive.list"}]
    assert (
        tenant.succeed("workflow.run", {"steps": steps, "inputs": forged, "output": "inputs"})["result"]["url"]
        == "none"
    )


def test_tools_are_steps_and_are_checked_beforehand(tenant, server):
    server.mount(tenant, [SEND])
    first = {"id": "first", "capability": "mcp.wiki.send", "input": {"to": "#a", "count": 2}}
    given = {"to": "#b", "count": "${{ steps.first.structured.count }}"}
    second = {"id": "second", "capability": "mcp.wiki.send", "input": given, "check": "structured.count == `3`"}
    problem = refusal(
        tenant.run("workflow.run", {"steps": [first, second | {"input": given | {"to": "b"}}]}), 422, "invalid_input"
    )
    assert [each["field"] for each in problem["errors"]] == ["input.steps.1.input.to"]
    run = tenant.finish("workflow.run", {"steps": [first, second], "on_failure": "undo"})
    assert (run["error"]["code"], [each["step"] for each in run["output"]["not_undone"]]) == (
        "check_failed",
        ["second", "first"],
    )
    assert server.calls()[1]["arguments"] == {"to": "#b", "count": 2}


def test_tools_are_found_and_run_through_the_same_three(tenant, server):
    agent = Wire(tenant)
    before = agent.tools()
    server.mount(tenant, [SEND, tool("other")])
    assert agent.tools() == before
    assert "mcp.wiki.* (2)" in agent.find()
    assert agent.find(query="post a message in a channel").startswith("mcp.wiki.send(to, count?, password?)")
    assert "mcp.wiki.other()" in agent.find(name="mcp.wiki")
    assert '"pattern":"^#"' in agent.find(name="mcp.wiki.send")
    assert agent.run("mcp.wiki.send", {"to": "#all"}, select="structured.to")["output"] == "#all"


def test_a_server_of_the_stateless_revision_needs_no_handshake(tenant, server):
    server.faults["initialize"] = reply(400, {"jsonrpc": "2.0", "id": 1, "error": {"code": -32022, "message": "no"}})
    server.mount(tenant, [tool("look")])
    tenant.succeed("mcp.wiki.look", {})
    last = server.seen[-1]
    assert (last.headers["mcp-protocol-version"], last.headers["mcp-name"]) == ("2026-07-28", "look")
    assert last.json["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"


def test_a_run_that_stops_a_call_in_flight_warns_against_resuming(gateway, tenant, server):
    server.mount(tenant, [tool("act")])
    server.faults["act"] = gate = Gate()
    run = tenant.start("workflow.run", {"steps": [{"id": "act", "capability": "mcp.wiki.act"}]}, timeout_seconds=600)
    gate.wait_until_reached()
    gateway.sql("UPDATE jobs SET deadline = now() WHERE id = $1", run["id"])
    error = tenant.ended(run)["error"]
    assert (error["code"], "may be done twice" in error["hint"]) == ("timeout", True)
