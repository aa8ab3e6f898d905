import base64
import io
from functools import partial

import pytest
from PIL import Image

from tests.mcp import landing_page
from tests.mcp.clients import EARLIER, PRESENT, official_python, official_typescript
from tests.support import needs
from tests.support.gateway import Gateway
from tests.support.sites import visit

CLIENTS = {
    "python": official_python,
    "typescript": partial(official_typescript, package="client"),
    "typescript 1.x": partial(official_typescript, package="sdk"),
}


@pytest.fixture(scope="module")
def sandboxed(services, tmp_path_factory):
    needs.chromium()
    with Gateway(services, tmp_path_factory.mktemp("gateway"), "", sandbox=True) as running:
        yield running


@pytest.mark.parametrize("client", CLIENTS)
def test_an_official_client_lists_three_tools_and_builds_the_landing_page_through_them(sandboxed, client):
    with CLIENTS[client](sandboxed.tenant()) as tools:
        assert [tool["name"] for tool in tools.tools()] == ["find", "run", "job"]
        assert all(family in tools.instructions for family in ("image, ", "web, ", "drive, "))
        address, (_, screenshot) = landing_page.build(tools, "Heat pumps")
        tools.error("run", "invalid_input", capability="web.search", input={})
    assert Image.open(io.BytesIO(base64.b64decode(screenshot["data"]))).format == "JPEG"
    assert "Heat pumps</h1>" in visit(sandboxed, address).text
    assert Image.open(io.BytesIO(visit(sandboxed, address, "hero.webp").content)).width == 960


@pytest.mark.parametrize(("mode", "revision"), [("auto", PRESENT), ("legacy", EARLIER[0])])
def test_the_python_client_gets_the_newest_revision_that_it_asks_for(tenant, mode, revision):
    with official_python(tenant, mode) as tools:
        assert tools.revision == revision
        assert tools.run("page.list", {})["output"]["sites"] == []
