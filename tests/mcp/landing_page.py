"""The examples' landing pages, through the three tools."""

import json

import yaml

from capgate.content.expressions import templates
from tests.mcp.clients import job_in
from tests.support.needs import ROOT

# What an agent asks of each step of the workflow when it makes the calls itself: what it passes on, and what it checks.
NEEDED = {
    "hero": "{images: images[].{url: url}}",
    "draft": "{version: version, warnings: warnings}",
    "look": "{problems: problems}",
    "publish": "{url: url}",
}


def workflow():
    return yaml.safe_load((ROOT / "examples/landing-page.yaml").read_text())


def finish(tools, capability, input, **view):
    """The output, and the content of the last answer."""
    result = tools.call("run", {"capability": capability, "input": input, **view})
    while (job := job_in(result))["status"] != "succeeded":
        result = tools.call("job", {"id": job["id"], "wait": 45, **view})
    return job["output"], result["content"]


def in_one_call(tools):
    """examples/landing-page.yaml. The published address, and the content that showed the draft."""
    result, content = finish(tools, "workflow.run", workflow(), select="result", preview=True)
    return result["url"], content


def step_by_step(tools):
    """The same steps, each as a call of its own. The published address."""
    written = workflow()
    known = {"inputs": written["inputs"], "steps": {}}
    for step in written["steps"]:
        given = templates.render(step["input"], known, 1 << 20)
        view = {"select": NEEDED[step["id"]]} | ({"preview": True} if step["id"] == "look" else {})
        known["steps"][step["id"]], _ = finish(tools, step["capability"], given, **view)
    assert known["steps"]["draft"]["warnings"] + known["steps"]["look"]["problems"] == []
    return known["steps"]["publish"]["url"]


def build(tools, topic):
    """examples/landing_page.py, by an agent that looks each capability up first. It answers as `in_one_call`."""

    def run(capability, input, **view):
        assert json.loads(tools.find(name=capability))["input_schema"]["properties"].keys() >= input.keys()
        return finish(tools, capability, input, **view)

    assert "page.deploy" in tools.find()
    results, _ = run("web.search", {"query": topic, "count": 3}, select="results[].{title: title, url: url}")
    article, _ = run("web.read", {"url": results[0]["url"], "max_chars": 2000}, select="markdown")
    prompt = f"A wide, calm illustration: {topic}"
    picture, _ = run("image.generate", {"prompt": prompt, "aspect_ratio": "16:9"}, select="images[0].id")
    hero, _ = run("image.transform", {"image": picture, "width": 960, "format": "webp"}, select="images[0].id")

    excerpt = max(article.split("\n\n"), key=len)
    sources = "\n".join(f"- [{result['title']}](<{result['url']}>)" for result in results)
    page = f"# {topic}\n\n![](hero.webp)\n\n> {excerpt}\n\n## Read more\n\n{sources}\n"
    files = [{"path": "index.html", "markdown": page}, {"path": "hero.webp", "source": hero}]
    run("drive.upload", {"folder": "launch", "files": files}, select="files[].path")

    draft, _ = run("page.deploy", {"site": "launch", "folder": "launch", "publish": False})
    version = {"site": "launch", "version": draft["version"]}
    problems, look = run("web.screenshot", version | {"width": 390, "full_page": True}, select="problems", preview=True)
    assert draft["warnings"] + problems == []
    address, _ = run("page.publish", version, select="url")
    return address, look
