"""The pages of memories, skills, feedback and servers."""

from tests.support.console import audit_accessibility
from tests.support.mcp_server import settled, tool

MD = "---\nname: greet\ndescription: Says <b>hello</b>.\n---\nSay {}.\n"


def texts(tenant):
    return [(each["text"], each["actor"]) for each in tenant.succeed("memory.search", {})["memories"]]


def test_a_form_that_is_sent_twice_runs_one_job(console, tenant):
    job = tenant.finish("drive.list", {})
    tenant.succeed("feedback.send", {"job_id": job["id"], "rating": "bad", "note": "Use metric units."})
    page = console.page(f"/feedback?job_id={job['id']}")
    for path, button in (("/feedback", {"rating": "good"}), ("/memories", {})):
        (form,) = page.xpath("//main//form[@method = 'post'][@action = $path]", path=f"/console{path}")
        for _ in range(2):
            console.post(path, **{name: value for name, value in form.fields.items() if value}, **button)
    ran = [each["capability"] for each in tenant.all("/v1/jobs")]
    assert (ran.count("feedback.send"), ran.count("memory.save")) == (2, 1)


def test_a_person_turns_feedback_into_a_memory_then_corrects_exports_and_deletes_it(gateway, tenant, browser_page):
    page, job = browser_page, tenant.finish("drive.list", {})
    tenant.succeed("feedback.send", {"job_id": job["id"], "rating": "bad", "note": "Use <i>metric</i> units."})
    page.goto(f"{gateway.url}/console/jobs/{job['id']}")
    page.locator("#actions").get_by_text("Feedback").click()
    page.get_by_text("Make a memory of it", exact=True).click()
    audit_accessibility(page)
    assert texts(tenant) == []
    page.get_by_role("button", name="Save the memory").click()
    page.get_by_text("Use <i>metric</i> units.").wait_for()
    audit_accessibility(page)

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Text").fill("Use metric units.")
    page.get_by_role("button", name="Save the correction").click()
    page.get_by_text("The memory is corrected.").wait_for()
    audit_accessibility(page)
    assert texts(tenant) == [("Use metric units.", "owner")]

    page.goto(f"{gateway.url}/console/memories?query=units")
    page.get_by_role("button", name="Export all").click()
    assert (
        "Use metric units."
        in gateway.http.get(page.get_by_role("link", name="memories.jsonl").get_attribute("href")).text
    )
    page.go_back()
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_text("No memories yet").wait_for()
    assert texts(tenant) == []


def test_a_person_compares_a_skills_versions_and_rolls_back(gateway, tenant, browser_page):
    page = browser_page
    for word in ("hello", "hi"):
        tenant.succeed("skill.activate", tenant.succeed("skill.save", {"skill_md": MD.format(word)}))
    page.goto(f"{gateway.url}/console/skills")
    page.get_by_text("Says <b>hello</b>.").wait_for()
    audit_accessibility(page)
    page.get_by_role("link", name="greet").click()
    assert (page.locator("del").inner_text(), page.locator("ins").inner_text()) == ("-Say hello.", "+Say hi.")
    audit_accessibility(page)
    page.get_by_role("button", name="Activate version 1").click()
    page.get_by_text("Version 1 is active.").wait_for()
    assert tenant.succeed("skill.get", {"name": "greet"})["version"] == 1


def test_a_person_mounts_a_server_and_tries_a_tool(gateway, tenant, server, browser_page):
    page, server.tools["wiki"] = browser_page, [tool("search", "Searches <b>pages</b>.", ["q"], q={"type": "string"})]
    page.goto(f"{gateway.url}/console/servers")
    audit_accessibility(page)
    for label, value in {"Name": "my wiki", "Address": f"{server.url}/wiki", "Headers": "X-Key: hush-hush"}.items():
        page.get_by_label(label).first.fill(value)
    page.get_by_role("button", name="Mount the server").click()
    page.get_by_role("alert").wait_for()
    assert "hush-hush" not in page.content()
    page.get_by_label("Name").first.fill("wiki")
    page.get_by_label("Headers").fill("X-Key: hush-hush")
    page.get_by_role("button", name="Mount the server").click()
    page.get_by_text("Searches <b>pages</b>.").wait_for()
    assert (settled(tenant, "wiki")["tools"], server.seen[0].headers["x-key"]) == (1, "hush-hush")
    audit_accessibility(page)
    page.get_by_role("link", name="mcp.wiki.search").click()
    page.locator("[name$=q]").fill("kites")
    page.get_by_role("button", name="Run").click()
    page.get_by_text("succeeded").first.wait_for()
    assert server.calls() == [{"name": "search", "arguments": {"q": "kites"}}]
