"""`domains` on every way to the web. The receiver's address is allowed; the tripwire's, also on loopback, is not.

The guard would stop a request for the tripwire too, so each test looks for the policy's own code.
"""

import pytest

from tests.support import media, needs
from tests.support.client import ok, refusal
from tests.support.gateway import ALLOWED_HOST
from tests.support.loopback import reply
from tests.support.receiver import Tripwire
from tests.support.vendors import searxng
from tests.support.webhooks import Hook

WORDS = "<p>Heat pumps move heat from one place to another, and so they need little power.</p>" * 5


@pytest.fixture
def outside(set_policy):
    set_policy(domains=[ALLOWED_HOST])
    with Tripwire() as tripwire:
        yield tripwire.url
        assert not tripwire.tripped


def page(receiver, path, html=""):
    return receiver.always(path, reply(200, body=f"<!doctype html>{html}{WORDS}", content_type="text/html"))


def moved(receiver, path, to):
    return receiver.always(path, reply(302, headers={"Location": to}))


def failure(tenant, capability, input):
    error = tenant.finish(capability, input)["error"]
    assert error
    return error["code"]


def test_an_address_in_a_request_is_refused_at_once(tenant, outside, receiver):
    requests = [tenant.run(name, {"url": outside}) for name in ("web.read", "web.crawl", "web.screenshot")]
    requests.append(tenant.run("image.transform", {"image": outside, "width": 8}))
    requests.append(tenant.owner.run("web.answer", {"question": "Why?", "sources": [receiver.url, outside]}))
    for answer in requests:
        detail = refusal(answer, 403, "policy_denied")["detail"]
        assert detail == f"'127.0.0.3' is outside the policy's domains ({ALLOWED_HOST})."
    assert (tenant.all("/v1/jobs"), receiver.seen) == ([], [])


def test_no_redirect_leads_out(tenant, outside, receiver):
    away = moved(receiver, "/first", moved(receiver, "/second", outside))
    refreshes = receiver.always(
        "/refresh", reply(200, body=f'<meta http-equiv="refresh" content="0; url={outside}">', content_type="text/html")
    )
    assert "Heat pumps" in tenant.succeed("web.read", {"url": moved(receiver, "/in", page(receiver, "/a"))})["markdown"]
    for capability, input in [
        ("web.read", {"url": away}),
        ("web.read", {"url": refreshes}),
        ("web.crawl", {"url": away}),
        ("web.answer", {"question": "Why?", "sources": [away]}),
        ("image.transform", {"image": away, "width": 8}),
        ("drive.upload", {"files": [{"path": "a.txt", "source": away}]}),
    ]:
        assert failure(tenant, capability, input) == "policy_denied", capability


def test_what_is_copied_for_an_approval_does_not_redirect_out(tenant, set_policy, outside, receiver):
    set_policy(domains=[ALLOWED_HOST], default="approve")
    files = [{"path": "a.txt", "source": moved(receiver, "/away", outside)}]
    refusal(tenant.run("drive.upload", {"files": files}), 403, "policy_denied")


def test_a_crawl_does_not_follow_its_robots_file_out(tenant, outside, receiver):
    moved(receiver, "/robots.txt", f"{outside}/robots.txt")
    assert failure(tenant, "web.crawl", {"url": page(receiver, "/")}) == "policy_denied"


def test_a_search_reads_only_the_results_within(tenant, outside, receiver, script):
    urls = page(receiver, "/a"), outside, moved(receiver, "/away", outside)
    script.next("searxng", "search", searxng.found(*map(searxng.result, urls)))
    read, *unread = tenant.succeed("web.search", {"query": script.prompt, "content": True})["results"]
    assert "Heat pumps" in read["markdown"]
    assert [each["content_error"]["code"] for each in unread] == ["policy_denied"] * 2


def test_an_answer_whose_results_are_all_outside_says_how_to_search_within(tenant, outside, script):
    script.next("searxng", "search", searxng.found(searxng.result(outside)))
    error = tenant.finish("web.answer", {"question": script.prompt})["error"]
    assert (error["code"], error["hint"]) == ("policy_denied", "Set 'domains' to some that the policy allows.")


def test_the_browser_loads_nothing_from_outside_and_goes_nowhere_else(tenant, outside, receiver):
    needs.chromium()
    html = f"""<img src="{moved(receiver, "/photo", f"{outside}/photo")}"><iframe src="{outside}/frame"></iframe>
        <script>fetch("{outside}/data", {{method: "POST"}}).catch(() => {{}})</script>"""
    problems = tenant.succeed("web.screenshot", {"url": page(receiver, "/", html)})["problems"]
    denied = {problem["url"] for problem in problems if problem["code"] == "policy_denied"}
    assert denied == {f"{outside}/{name}" for name in ("photo", "frame", "data")}

    leaves = page(receiver, "/leaves", f"<script>location = '{outside}/'</script>")
    assert failure(tenant, "web.read", {"url": leaves, "render": True}) == "policy_denied"


def test_vendors_files_our_links_and_its_own_sites_pass_but_not_another_tenants(gateway, tenant, set_policy, script):
    site = {"site": "home", "files": [{"path": "index.html", "text": WORDS}]}
    own, theirs = (each.succeed("page.deploy", site)["url"] for each in (tenant, gateway.tenant()))
    set_policy(domains=[])
    (image,) = tenant.succeed("image.generate", {"prompt": script.prompt})["images"]
    assert gateway.http.get(image["url"]).content == media.image()
    for url in (own, tenant.upload(b"Heat pumps move heat.", "note.txt")["url"]):
        assert "Heat pumps" in tenant.succeed("web.read", {"url": url})["markdown"]
    assert failure(tenant, "web.read", {"url": theirs}) == "policy_denied"


def test_the_api_key_is_called_back_only_within_and_the_owner_anywhere(tenant, set_policy, receiver):
    agents, owners = (Hook(each, receiver) for each in (tenant, tenant.owner))
    set_policy(domains=["example.com"])
    refusal(tenant.run("drive.list", {}, webhook_url=receiver.url), 403, "policy_denied")
    refusal(tenant.post("/v1/webhooks", {"url": receiver.url}), 403, "policy_denied")
    for hook in (agents, owners):
        ok(tenant.owner.post(f"{hook.path}/test"), 201)
    (refused,), (sent,) = agents.settled(), owners.settled()
    assert (refused["status"], sent["status"], agents.seen) == ("failed", "succeeded", [])
    assert "outside the policy's domains" in refused["attempts"][0]["error"]
