"""The workflows in examples/, as they are written, against the simulators."""

import json
import re

import pytest
import yaml

from tests.docs import pages
from tests.support import needs
from tests.support.drive import Drive
from tests.support.loopback import reply
from tests.support.movies import Movie
from tests.support.sites import visit
from tests.support.vendors import openai, searxng

EXAMPLES = needs.ROOT / "examples"
QUOTE = "A heat pump still moves heat at twenty below"


def example(name, **inputs):
    workflow = yaml.safe_load((EXAMPLES / f"{name}.yaml").read_text())
    assert inputs.keys() <= workflow["inputs"].keys()
    return workflow | {"inputs": workflow["inputs"] | inputs}


def test_the_guide_shows_each_example_as_it_is_in_its_file():
    shown = {block.text for block in pages.blocks(pages.read("docs/workflows.md"), "yaml")}
    files = {path.name: path.read_text() for path in EXAMPLES.glob("*.yaml")}
    assert len(files) >= 3
    assert [name for name, text in files.items() if text not in shown] == []


def test_the_landing_page_is_published_and_a_later_one_that_overflows_a_phone_is_not(gateway, tenant, script):
    needs.chromium()
    result = tenant.succeed("workflow.run", example("landing-page", title="R&D <b>", picture=script.prompt))["result"]
    page = visit(gateway, result["url"]).text
    assert "<h1>R&amp;D &lt;b&gt;</h1>" in page
    hero = re.search(r'<img src="([^"]+)"', page)[1]
    assert visit(gateway, result["url"], hero.lstrip("./")).headers["content-type"].startswith("image/")
    assert tenant.get(f"/v1/artifacts/{result['screenshot']}").json()["width"] >= 390

    run = tenant.finish("workflow.run", example("landing-page", title="W" * 80, picture=script.prompt))
    steps = run["output"]["steps"]
    assert run["error"]["code"] == "check_failed"
    assert "overflow" in [problem["kind"] for problem in steps["look"]["output"]["problems"]]
    assert (steps["draft"]["undone"], steps["publish"]["status"]) == (True, "skipped")
    assert visit(gateway, result["url"]).text == page

    mended = example("landing-page", title="Short", picture=script.prompt) | {"resume_from": run["id"]}
    assert tenant.succeed("workflow.run", mended)["steps"]["hero"]["reused"]
    assert "<h1>Short</h1>" in visit(gateway, result["url"]).text


@pytest.fixture
def source(script, receiver):
    html = f"<!doctype html><title>Cold</title><article><p>{QUOTE}.</p>{'<p>Many homes are warmed so.</p>' * 12}"
    url = receiver.always("/cold", reply(200, body=html.encode(), content_type="text/html"))
    script.always("searxng", "search", searxng.found(searxng.result(url)))
    return url


def cites(script, quote):
    answer = {"markdown": "They work well [1].", "citations": [{"index": 1, "source": 1, "quote": quote}]}
    script.always("openai", "submit", openai.says(json.dumps(answer)))


def test_the_research_report_is_shared_with_its_sources(gateway, tenant, script, source):
    cites(script, QUOTE)
    result = tenant.succeed("workflow.run", example("research-report", question=f"{script.prompt} how?"))["result"]
    page = visit(gateway, result["url"]).text
    assert result["sources"] == [source]
    assert "They work well [1]." in page
    assert re.search(rf'<ol>\s*<li><a href="{re.escape(source)}"', page)


def test_a_report_with_no_true_citation_is_neither_kept_nor_shared(gateway, tenant, script, source):
    cites(script, "Heat pumps explode in cold weather")
    run = tenant.finish("workflow.run", example("research-report", question=f"{script.prompt} how?"))
    assert (run["error"]["code"], run["output"]["steps"]["share"]["status"]) == ("check_failed", "skipped")
    assert Drive(gateway, tenant).tree() == {}


def test_the_narrated_video_is_kept_with_picture_and_sound(gateway, tenant, tmp_path):
    needs.program("ffmpeg")
    result = tenant.succeed("workflow.run", example("narrated-video"))["result"]
    kept = Drive(gateway, tenant).do("read", path=result["path"])["artifact"]
    (path := tmp_path / "video.mp4").write_bytes(gateway.http.get(kept["url"]).content)
    movie = Movie(path)
    assert (movie.video["codec_name"], movie.audio["codec_name"]) == ("h264", "aac")
    assert result["seconds"] > 0
