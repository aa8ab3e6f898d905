"""Rules on publishing, and deploys that wait for the owner."""

import base64
import re

import pytest

from tests.support import archives
from tests.support.client import ok, refusal
from tests.support.console import Console, words_of
from tests.support.sites import NAVIGATION, deploy, entries, visit

LAUNCH = {"site": "launch"}
PAGE = {**LAUNCH, "files": entries({"index.html": "new"})}


def set_policy(tenant, *rules, **bounds):
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": rules, **bounds}))


def ask_before_publishing(tenant):
    set_policy(tenant, {"effect": "publish", "action": "approve"})


def ask(tenant, capability, given):
    job = tenant.run(capability, given, wait=0).json()
    assert job.get("status") == "awaiting_approval", job
    return job


def approve(tenant, job):
    ok(tenant.owner.post(f"/v1/jobs/{job['id']}/approve", {}))
    return tenant.ended(job)


def shown(gateway, tenant, job):
    """The words of its approval page, and the address in its frame."""
    page = Console(gateway.url, tenant.owner.key).page(f"/approvals/{job['id']}")
    return words_of(page), page.xpath("//iframe/@src")[0]


def data_uri(content):
    return f"data:application/octet-stream;base64,{base64.b64encode(content).decode()}"


@pytest.mark.parametrize("rule", [{"capability": "page.publish"}, {"effect": "publish"}])
def test_a_rule_on_publishing_lets_drafts_through_and_they_change_nothing_for_visitors(gateway, tenant, rule):
    live = tenant.finish("page.deploy", {**LAUNCH, "files": entries({"index.html": "old"})})
    offline = tenant.finish("page.deploy", PAGE | {"site": "other"}), tenant.finish("page.unpublish", {"site": "other"})
    set_policy(tenant, {**rule, "action": "deny"})
    for capability, given in [
        ("page.deploy", PAGE),
        ("page.publish", {**LAUNCH, "version": 1}),
        ("job.undo", {"job_id": offline[1]["id"]}),
    ]:
        refusal(tenant.run(capability, given), 403, "policy_denied")

    draft = tenant.finish("page.deploy", PAGE | {"publish": False, "spa": True, "password": "open sesame"})
    url = live["output"]["url"]
    assert (visit(gateway, url).text, visit(gateway, url, "route").status_code) == ("old", 404)
    assert visit(gateway, draft["output"]["preview_url"], auth=("", "open sesame")).text == "new"
    tenant.succeed("job.undo", {"job_id": draft["id"]})


def test_neither_a_folder_nor_a_link_reaches_past_the_readable_paths(gateway, tenant):
    files = tenant.succeed("drive.upload", {"files": entries({"web/a.txt": "open", "website/b.txt": "private"})})
    open_link, private_link = (file["artifact"]["url"] for file in files["files"])
    loose_link = tenant.upload(b"on no drive")["url"]
    set_policy(tenant, readable_paths=["/web"])
    refusal(tenant.run("page.deploy", {**LAUNCH, "folder": "website"}), 403, "policy_denied")
    error = tenant.finish("page.deploy", {**LAUNCH, "files": entries({"index.html": private_link})})["error"]
    assert (error["code"], "website" in error["detail"]) == ("policy_denied", False)

    url = deploy(tenant, {"index.html": f"{open_link} {loose_link}"}, folder="web")["url"]
    assert [visit(gateway, url, path[1:]).text for path in visit(gateway, url).text.split()] == ["open", "on no drive"]


def test_the_preview_is_the_whole_site_and_is_what_goes_live_whatever_happens_to_its_sources(gateway, tenant):
    url = deploy(tenant, {"index.html": "old words", "dropped.txt": "gone"})["url"]
    linked = tenant.upload(b"linked bytes", name="linked.txt")
    folder = {"index.html": f"new words {linked['url']}", ".env": "secret"}
    tenant.succeed("drive.upload", {"folder": "web", "files": entries(folder)})
    ask_before_publishing(tenant)
    given = {
        **LAUNCH,
        "folder": "web",
        "archive": data_uri(archives.zip_of({"app.js": "zipped", "latin.txt": "é".encode("latin-1")})),
        "files": [{"path": "about.md", "markdown": "# About"}, {"path": "a.bin", "source": data_uri(b"inline")}],
        "spa": True,
        "password": "open sesame",
    }
    job = ask(tenant, "page.deploy", given)
    assert re.match(
        r"Publish the site 'launch' from the drive's folder 'web' \(6 files, .*, with a new password\)\.",
        job["approval"]["summary"],
    )
    words, frame = shown(gateway, tenant, job)
    for part in ("-old words", "+new words", "dropped.txt", "the password that this job sets", "hold secrets: .env"):
        assert part in words

    tenant.succeed("drive.delete", {"path": "web"})
    tenant.succeed("drive.upload", {"folder": "web", "files": entries({"index.html": "swapped", "extra.html": "x"})})
    ok(tenant.owner.post("/v1/storage/purge"))
    refusal(tenant.delete(f"/v1/artifacts/{linked['id']}"), 409, "conflict")

    copy = visit(gateway, frame).text.split()[-1][1:]
    paths = ["", "route", "about", "app.js", "latin.txt", "a.bin", copy, ".env", "dropped.txt", "extra.html"]

    def seen_at(address, **options):
        answers = [visit(gateway, address, path, **options) for path in paths]
        return [(each.status_code, each.headers["content-type"], each.content) for each in answers]

    previewed = seen_at(frame)
    assert [status for status, *_ in previewed] == [200] * 7 + [404] * 3
    assert (previewed[4][1], previewed[6][2], visit(gateway, url).text) == ("text/plain", b"linked bytes", "old words")
    assert approve(tenant, job)["output"]["version"] == 2
    assert seen_at(url, auth=("", "open sesame")) == previewed
    assert visit(gateway, frame).status_code == 404


def test_what_a_waiting_deploy_took_from_urls_goes_live_after_they_have_gone(gateway, tenant):
    files = [{"path": "site.zip", "source": data_uri(archives.zip_of({"index.html": "zipped"}))}]
    origin = tenant.succeed("page.deploy", {"site": "origin", "files": files + entries({"a.txt": "fetched"})})["url"]
    set_policy(tenant, {"capability": "page.deploy", "action": "approve"})
    given = {**LAUNCH, "archive": f"{origin}site.zip", "files": [{"path": "b.txt", "source": f"{origin}a.txt"}]}
    job = ask(tenant, "page.deploy", given)
    tenant.succeed("page.delete", {"site": "origin"})
    url = approve(tenant, job)["output"]["url"]
    assert (visit(gateway, url).text, visit(gateway, url, "b.txt").text) == ("zipped", "fetched")


def test_a_previews_address_is_only_the_consoles_and_ends_with_a_denial(gateway, tenant):
    ask_before_publishing(tenant)
    job = ask(tenant, "page.deploy", PAGE)
    assert "the new site 'launch' (1 file, 3 bytes, with no password)" in job["approval"]["summary"]
    _, frame = shown(gateway, tenant, job)
    answer = visit(gateway, frame, headers=NAVIGATION)
    assert (answer.text, answer.headers["x-robots-tag"], "set-cookie" in answer.headers) == ("new", "noindex", False)
    signature = re.search(r"-([0-9a-f]{24})\.", frame)[1]
    assert signature not in str([job, tenant.job(job), tenant.events(job)])
    assert visit(gateway, frame.replace(signature, "0" * 24)).status_code == 404

    ok(tenant.owner.post(f"/v1/jobs/{job['id']}/deny", {}))
    assert (visit(gateway, frame).status_code, tenant.succeed("page.list", {})["sites"]) == (404, [])
    assert gateway.sql(
        "SELECT holds, expires_at < now() + '11 min' FROM artifacts WHERE tenant_id = $1", tenant.id
    ) == [(0, True)]


def test_a_deploy_that_cannot_be_built_is_refused_before_anyone_is_asked(tenant):
    ask_before_publishing(tenant)
    refusal(tenant.run("page.deploy", {**LAUNCH, "folder": "nowhere"}), 404, "not_found")
    refusal(tenant.run("page.deploy", PAGE | {"if_version": 3}), 409, "conflict")
    refusal(tenant.run("page.publish", {**LAUNCH, "version": 1}), 404, "not_found")
    only_secrets = data_uri(archives.zip_of({".env": "secret"}))
    refusal(tenant.run("page.deploy", {**LAUNCH, "archive": only_secrets}), 422, "invalid_input")


@pytest.mark.parametrize("setting", [{"password": "smuggled"}, {"spa": True}])
def test_a_draft_cannot_slip_a_setting_into_a_deploy_that_waits(gateway, tenant, setting):
    url = deploy(tenant, {"index.html": "old"})["url"]
    ask_before_publishing(tenant)
    job = ask(tenant, "page.deploy", PAGE)
    deploy(tenant, {"index.html": "draft"}, publish=False, **setting)
    error = approve(tenant, job)["error"]
    assert (error["code"], next(iter(setting)) in error["detail"]) == ("conflict", True)
    assert visit(gateway, url).text == "old"


def test_publishing_a_draft_shows_it_with_its_settings_and_later_drafts_do_not_matter(gateway, tenant):
    ask_before_publishing(tenant)
    url = deploy(tenant, {"index.html": "first"}, publish=False, password="open sesame", spa=True)["url"]
    job = ask(tenant, "page.publish", {**LAUNCH, "version": 1})
    deploy(tenant, {"index.html": "second"}, publish=False, password="another")
    words, frame = shown(gateway, tenant, job)
    assert "Make version 1 of the site 'launch' live (1 file, 5 bytes, with a new password)." in words
    assert "the password that was set with a draft" in words
    assert visit(gateway, frame, "route").text == "first"
    assert approve(tenant, job)["status"] == "succeeded"
    assert visit(gateway, url, "route", auth=("", "open sesame")).text == "first"


def test_an_approval_is_for_the_site_that_was_shown_and_not_for_another_of_its_name(tenant):
    deploy(tenant, {"index.html": "old"}, password="open sesame")
    ask_before_publishing(tenant)
    asked = [
        ("page.configure", {"password": None}, "Change the site 'launch' (version 1 is live): remove the password"),
        ("page.unpublish", {}, "Take the site 'launch' (version 1 is live) offline"),
        ("page.publish", {"version": 1}, "Make version 1 of the site 'launch' live"),
        ("page.deploy", PAGE, "Publish the site 'launch' (1 file, 3 bytes, with its present password)"),
        *[("page.delete", {}, "Delete the site 'launch' (version 1 is live) with all its versions")] * 3,
    ]
    *waiting, while_gone, deletion = jobs = [ask(tenant, name, LAUNCH | given) for name, given, _ in asked]
    for job, (*_, summary) in zip(jobs, asked, strict=True):
        assert job["approval"]["summary"].startswith(summary)
    assert approve(tenant, deletion)["status"] == "succeeded"
    assert approve(tenant, while_gone)["error"]["code"] == "conflict"
    deploy(tenant, {"index.html": "another site"}, publish=False)
    for job in waiting:
        assert approve(tenant, job)["error"]["detail"].endswith("it is not the same site.")


def test_what_is_built_for_an_owners_waiting_deploy_is_the_owners(gateway, tenant):
    ask_before_publishing(tenant)
    ask(tenant.owner, "page.deploy", PAGE)
    made = gateway.sql("SELECT DISTINCT actor FROM artifacts WHERE tenant_id = $1", tenant.id)
    assert [row["actor"] for row in made] == ["owner"]
