"""Two servers that others wrote: MCP's reference server from npm, and a spreadsheet server from PyPI."""

import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import openpyxl

from capgate.embedded.child import Child
from capgate.embedded.home import free_port
from tests.mcp.clients import official_python
from tests.support import needs
from tests.support.client import ok
from tests.support.gateway import ALLOWED_HOST, clean_environment
from tests.support.mcp_server import settled
from tests.support.node import node_project

# It has no setting for its address, and would listen on every one.
ON_LOOPBACK = f"""
import net from "node:net";
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ready) {{
  return listen.call(this, Number(port), "{ALLOWED_HOST}", ready);
}};
await import("@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js");
"""


@contextmanager
def serving(name, command, port, folder, **variables):
    child = Child(name, command, log=folder / f"{name}.log", environment=clean_environment() | variables)

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((ALLOWED_HOST, port)) == 0

    try:
        child.wait_until(listens)
        yield f"http://{ALLOWED_HOST}:{port}/mcp"
    finally:
        child.kill()


def mount(tenant, name, url, **fields):
    ok(tenant.owner.post("/v1/servers", {"name": name, "url": url, **fields}), 201)
    server = settled(tenant, name)
    assert (server["status"], server["warnings"]) == ("ready", []), server


def test_the_reference_server_is_found_and_called_through_ours(gateway, tenant, tmp_path):
    port, script = free_port(), node_project() / "node_modules" / f".on-loopback-{tenant.id}.mjs"
    script.write_text(ON_LOOPBACK)
    with serving("everything", [needs.program("node"), str(script)], port, tmp_path, PORT=str(port)) as url:
        script.unlink()
        mount(tenant, "everything", url, include=["get-sum", "get-tiny-image", "echo"], read_only=["get-*"])
        with official_python(tenant) as agent:
            assert agent.find(query="sum of two numbers").startswith("mcp.everything.get-sum(a, b)")
            assert "is 5" in agent.run("mcp.everything.get-sum", {"a": 2, "b": 3}, select="content[0].text")["output"]
            assert agent.error("run", "invalid_input", capability="mcp.everything.get-sum", input={"a": 2})[
                "fields"
            ] == ["input.b"]
            (image,) = agent.run("mcp.everything.get-tiny-image", {}, select="content[].artifact")["output"]
    assert gateway.http.get(image["url"]).content.startswith(b"\x89PNG")


def test_a_spreadsheet_server_acts_only_once_a_person_approves(tenant, tmp_path):
    port, program = free_port(), Path(sys.executable).with_name("excel-mcp-server")
    command = [str(program), "streamable-http", f"--host={ALLOWED_HOST}", f"--port={port}", f"--allow-dir={tmp_path}"]
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": [{"effect": "external", "action": "approve"}]}))
    with serving("sheets", command, port, tmp_path, EXCEL_MCP_AUTH_TOKEN="the-sheets-token") as url:
        mount(tenant, "sheets", url, headers={"Authorization": "Bearer the-sheets-token"})
        with official_python(tenant) as agent:
            assert "mcp.sheets.create_workbook(" in agent.find(query="start a new Excel workbook")
            job = agent.run("mcp.sheets.create_workbook", {"path": "plan.xlsx"})
            assert (job["status"], (tmp_path / "plan.xlsx").exists()) == ("awaiting_approval", False)
            ok(tenant.owner.post(f"/v1/jobs/{job['id']}/approve"))
            assert agent.job(job, wait=45)["status"] == "succeeded"
    assert openpyxl.load_workbook(tmp_path / "plan.xlsx").sheetnames
