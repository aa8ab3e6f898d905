"""A run as a graph, and how the other pages treat runs and their steps."""

import json
import re

from playwright.sync_api import expect

from capgate.console.run_steps import LARGEST_OUTPUT
from tests.support.client import ok
from tests.support.console import audit_accessibility, parsed, words_of
from tests.support.drive import Drive
from tests.support.waiting import eventually
from tests.support.workflows import image, step

HOSTILE = '"><img src=x onerror=alert(1)><b id=planted>{{7*7}}'
PATIENCE = 90_000


def art(script, **more):
    return image("art", script.prompt, **more)


def write(step_id, text="hello", **more):
    return step(step_id, "drive.upload", {"files": [{"path": f"{step_id}.txt", "text": text}]}, **more)


def ask_first(tenant, *capabilities):
    rules = [{"capability": name, "action": "approve"} for name in capabilities]
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": rules}))


def waiting_step(tenant, run):
    return eventually(lambda: tenant.all("/v1/jobs", parent_id=run["id"], status="awaiting_approval"))[0]


def card(page, step_id):
    return page.get_element_by_id(f"step-{step_id}")


def said(element):
    return " ".join(" ".join(element.itertext()).split())


def marks(page):
    steps = page.find_class("step")
    return {each.get("id").removeprefix("step-"): [said(mark) for mark in each.find_class("badge")] for each in steps}


def test_each_step_shows_its_state_cost_and_output_and_a_resumed_run_what_it_reused(gateway, tenant, console, script):
    steps = [
        art(script, check="images"),
        write("note", after=["art"], check="length(files) == `2`"),
        write("later", after=["note"]),
    ]
    run = tenant.finish("workflow.run", {"steps": steps, "on_failure": "undo"})
    page = console.page(f"/jobs/{run['id']}")
    assert marks(page) == {
        "art": ["succeeded", "check passed"],
        "note": ["succeeded", "check failed", "undone"],
        "later": ["skipped"],
    }
    assert "generate 10 credits" in said(card(page, "art"))
    assert "After art Its check, length(files) == `2`, is false." in said(card(page, "note"))
    assert "1 succeeded, 1 failed its check, 1 skipped. Go to note." in words_of(page)
    assert "10 credits, charged to its steps" in words_of(page)
    assert card(page, "art").xpath(".//h3/a/@href") == [f"/console/jobs/{run['output']['steps']['art']['job_id']}"]
    (thumbnail,) = page.xpath("//main//img/@src")
    assert gateway.http.get(thumbnail).headers["content-type"] == "image/png"
    assert (len(page.xpath("//svg/path")), page.xpath("//*[@style] | //style")) == (2, [])

    del steps[1]["check"]
    again = tenant.finish("workflow.run", {"steps": steps, "resume_from": run["id"], "output": "steps.later"})
    page = console.page(f"/jobs/{again['id']}")
    assert marks(page) == {
        "art": ["succeeded", "check passed", "reused"],
        "note": ["succeeded"],
        "later": ["succeeded"],
    }
    assert "credits" not in said(card(page, "art"))
    assert card(page, "art").xpath(".//img")
    assert f"Resumes{run['id']}" in words_of(page)


def test_failed_and_refused_steps_say_why_and_their_text_stays_text(tenant, console, script):
    steps = [
        art(script),
        step("gone", "drive.read", {"path": HOSTILE}),
        write("note", HOSTILE, check=f"'{HOSTILE}'"),
        step("back", "drive.read", {"path": "note.txt"}, after=["note"]),
    ]
    run = tenant.finish("workflow.run", {"steps": steps, "on_failure": "continue"}, max_credits=1)
    page = console.page(f"/jobs/{run['id']}")
    assert (marks(page)["art"], marks(page)["gone"]) == (["refused"], ["failed"])
    for step_id in ("art", "gone"):
        assert run["output"]["steps"][step_id]["error"]["detail"] in said(card(page, step_id))
    assert HOSTILE in said(card(page, "note"))
    assert page.xpath("//*[@onerror or @id='planted']") == []


def test_a_large_output_is_left_to_its_jobs_page(tenant, console):
    text = "€" * (LARGEST_OUTPUT // 3)
    tenant.succeed("drive.upload", {"files": [{"path": "big.txt", "text": text}]})
    run = tenant.finish(
        "workflow.run", {"steps": [step("big", "drive.read", {"path": "big.txt", "max_chars": len(text)})]}
    )
    assert "Its output is large" in said(card(console.page(f"/jobs/{run['id']}"), "big"))


def test_a_waiting_step_is_decided_on_its_own_page_and_never_on_its_runs(tenant, console):
    ask_first(tenant, "drive.upload")
    run = tenant.start("workflow.run", {"steps": [write("note"), write("later", after=["note"])]})
    child = waiting_step(tenant, run)
    eventually(lambda: tenant.job(run)["approval"])
    page = console.page(f"/jobs/{run['id']}")
    assert marks(page) == {"note": ["awaiting approval"], "later": ["not started"]}
    assert set(page.xpath("//main//a[contains(@href, 'approvals')]/@href")) == {f"/console/approvals/{child['id']}"}
    assert console.get(f"/approvals/{run['id']}").headers["location"] == f"/console/jobs/{run['id']}"
    assert len(console.page("/approvals").xpath("//article")) == 1
    for path in (f"/jobs/{child['id']}", f"/approvals/{child['id']}", "/approvals"):
        (link,) = console.page(path).xpath(f"//main//a[@href='/console/jobs/{run['id']}']")
        assert said(link.getparent()) == f"Step note of run {run['id'][-6:]}"


def test_a_run_that_itself_needs_approval_shows_its_plan_and_keeps_its_own_question(tenant, console):
    ask_first(tenant, "workflow.run", "drive.upload")
    run = tenant.start("workflow.run", {"steps": [write("note")]})
    page = console.page(f"/approvals/{run['id']}")
    assert marks(page) == {"note": ["not started"]}
    assert "Free" not in words_of(page) + words_of(console.page("/approvals"))
    console.post(f"/approvals/{run['id']}/approve")
    eventually(lambda: run["id"] not in tenant.job(run)["approval"]["url"])
    page = console.page(f"/approvals/{run['id']}")
    assert "Ask first for workflow.run" in words_of(page)
    assert page.xpath("//main//button") == []


def test_an_undo_that_waits_for_approval_is_reached_from_its_step(tenant, console):
    ask_first(tenant, "job.undo")
    run = tenant.start("workflow.run", {"steps": [write("note", check="`false`")], "on_failure": "undo"})
    undo = waiting_step(tenant, run)
    page = console.page(f"/jobs/{run['id']}")
    assert marks(page) == {"note": ["succeeded", "check failed", "undo awaits approval"]}
    assert f"/console/approvals/{undo['id']}" in card(page, "note").xpath(".//a/@href")
    console.post(f"/approvals/{undo['id']}/deny", reason="Keep it")
    page = console.page(f"/jobs/{tenant.ended(run)['id']}")
    assert marks(page)["note"][-1] == "not undone"
    assert "Keep it" in said(card(page, "note"))


def test_the_undo_button_takes_back_a_whole_run(gateway, tenant, console):
    run = tenant.finish("workflow.run", {"steps": [write("a"), write("b", after=["a"])]})
    (form,) = console.page(f"/jobs/{run['id']}").xpath("//main//form[button='Undo']")
    answer = console.post(form.action.removeprefix("/console"), **dict(form.form_values()))
    assert "The job is undone" in words_of(parsed(answer))
    assert marks(parsed(answer)) == {"a": ["succeeded", "undone"], "b": ["succeeded", "undone"]}
    assert Drive(gateway, tenant).tree() == {}


def test_the_example_runs_from_the_try_page_and_its_credits_count_once(tenant, console):
    (form,) = console.page("/try/workflow.run?example").xpath("//main//form")
    fields = dict(form.form_values())
    assert "Priced step by step" in words_of(parsed(console.post("/try/workflow.run", **fields, do="quote")))
    run = tenant.ended({"id": console.post("/try/workflow.run", **fields, do="run").url.path.rpartition("/")[2]})
    assert (run["status"], run["output"]["result"]) == ("succeeded", "kite.png")

    overview = words_of(console.page(""))
    assert re.search(r"Credits this month\s*10\b", overview)
    assert "10 in 30 days" in overview
    keep, drawn, parent = map(said, console.page("/jobs").xpath("//tbody/tr"))
    assert keep.startswith(f"drive.upload Step keep of run {run['id'][-6:]}")
    assert drawn.startswith("image.generate Step art of")
    assert re.match(rf"workflow.run run {run['id'][-6:]} .* 10 in its steps", parent)
    assert console.page("/jobs?steps=hidden").xpath("//tbody//a/text()") == ["workflow.run"]


def test_the_try_page_says_where_in_the_steps_each_fault_is(console):
    steps = json.dumps([write("a", after=["nowhere"]), step("b", "drive.uplod", {})])
    page = parsed(console.post("/try/workflow.run", **{"input.steps": steps}, do="run"), 422)
    (beside,) = page.xpath("//textarea[@aria-invalid]/../small")
    assert "steps.0.after" in said(beside)
    assert "steps.1.capability" in said(beside)


def audit(page):
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        audit_accessibility(page)
        assert page.evaluate("[...document.querySelectorAll('.step')].every((s) => s.scrollWidth <= s.clientWidth)")


def test_a_person_watches_a_run_and_reaches_its_approval_by_keyboard(gateway, tenant, browser_page, script):
    page, script.working = browser_page, True
    ask_first(tenant, "drive.upload")
    steps = [art(script), step("look", "drive.list", {}), write("note", after=["art", "look"])]
    run = tenant.start("workflow.run", {"steps": steps})
    page.goto(f"{gateway.url}/console/jobs/{run['id']}")
    expect(page.locator("#step-art")).to_contain_text("10 credits held", timeout=PATIENCE)
    page.locator("#step-art h3 a").focus()
    script.working = False
    expect(page.locator("#step-art img")).to_have_js_property("naturalWidth", 64, timeout=PATIENCE)
    expect(page.locator("#step-note")).to_contain_text("awaiting approval", timeout=PATIENCE)
    expect(page.locator("#step-art h3 a")).to_be_focused()

    thumbnail = page.locator("#step-art img").element_handle()
    for _ in range(2):  # the second fetch shows that the first has been dealt with
        page.wait_for_event("response", lambda response: response.url == page.url)
    assert thumbnail.evaluate("image => image.isConnected")
    audit(page)

    for _ in ("the thumbnail", "look", "note", "Review"):
        page.keyboard.press("Tab")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("link", name=f"run {run['id'][-6:]}").click()
    expect(page.locator("#tally")).to_have_text("3 succeeded.", timeout=PATIENCE)


def test_a_hundred_steps_fit_a_phone_and_a_desktop(gateway, tenant, browser_page):
    def look(name, *after):
        return step(name, "drive.list", {}, after=list(after))

    wide = [look(f"wide-{n}", "start") for n in range(60)]
    chain = [look(f"chain-{n}", f"chain-{n - 1}" if n else "start") for n in range(36)]
    last = [look("w" * 64, "chain-0"), look("aside", "chain-0"), look("end", "chain-35", "aside", "wide-0")]
    ask_first(tenant, "drive.list")
    run = tenant.start("workflow.run", {"steps": [look("start"), *wide, *chain, *last]})
    waiting_step(tenant, run)
    browser_page.goto(f"{gateway.url}/console/jobs/{run['id']}")
    expect(browser_page.locator(".step")).to_have_count(100)
    audit(browser_page)
