import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from capgate.capabilities.files.guesses import MOST_GUESSES
from tests.support import media, needs
from tests.support.client import refusal
from tests.support.waiting import race

PASSWORD = "sésame: ouvre-toi & co"


@pytest.fixture
def visitor():
    with httpx.Client(trust_env=False, timeout=90) as client:
        yield client


@pytest.fixture
def locked(drive):
    drive.put({"a.txt": "inside"})
    return drive.do("share", path="a.txt", password=PASSWORD)["url"]


def test_a_share_keeps_to_its_version_until_it_is_unshared(drive, visitor):
    path = "docs/图表 #1?.txt"
    drive.put({path: "première"})
    first = drive.do("share", path=path)
    drive.put({path: "second"})
    second = drive.do("share", path=path)
    drive.do("delete", path=path)
    assert [visitor.get(each["url"]).text for each in (first, second)] == ["première", "second"]
    assert drive.do("versions", path=path)["versions"][1]["shares"] == [
        {"url": first["url"], "expires_at": None, "has_password": False}
    ]
    assert drive.do("unshare", path="docs") == {"path": "docs"}
    for each in (first, second):
        refusal(visitor.get(each["url"]), 404, "not_found")
    drive.fail("unshare", "not_found", path=path)


def test_a_share_serves_ranges_in_a_sandbox(drive, visitor):
    drive.put({"a.html": "<p>0123456789"})
    url = drive.do("share", path="a.html")["url"]
    part = visitor.get(url, headers={"Range": "bytes=3-5"})
    assert (part.status_code, part.text, part.headers["content-type"]) == (206, "012", "text/html; charset=utf-8")
    assert part.headers["x-content-type-options"] == "nosniff"
    assert part.headers["content-security-policy"].startswith("sandbox;")
    assert visitor.head(url).headers["content-length"] == "13"
    assert visitor.post(url).status_code == 405


def test_what_is_logged_of_a_link_does_not_open_it(drive, visitor, gateway):
    drive.put({"a": "inside"})
    url, other = (drive.do("share", path="a")["url"] for _ in range(2))
    logged, _, secret = url.partition("?key=")
    assert visitor.get(url).text == "inside"
    for guess in (logged, f"{logged}?{other.partition('?')[2]}", f"{logged}?key=é"):
        refusal(visitor.get(guess), 404, "not_found")
    assert secret not in gateway.logs()


def test_a_share_stops_while_its_tenant_is_suspended_and_when_it_expires(drive, visitor, gateway, tenant):
    drive.put({"a": "inside"})
    url = drive.do("share", path="a", expires_in=3600)["url"]
    gateway.change(tenant, suspended=True)
    refusal(visitor.get(url), 403, "tenant_suspended")
    gateway.change(tenant, suspended=False)
    assert visitor.get(url).text == "inside"
    drive.age("drive_shares", "expires_at", days=1)
    refusal(visitor.get(url), 404, "not_found")


def test_a_job_fetches_a_share_with_the_guard_on_but_not_past_its_password(drive, locked):
    drive.do("upload", files=[{"path": "copy", "source": drive.do("share", path="a.txt")["url"]}])
    assert drive.text("copy") == "inside"
    assert "401" in drive.fail("upload", "fetch_failed", files=[{"path": "copy", "source": locked}])


def test_sharing_and_unsharing_record_which_links_they_changed_and_no_password(drive):
    drive.put({"a": "inside"})
    shared, unshared = drive.job("share", path="a", password="sesame"), drive.job("unshare", path="a")
    link = {"id": shared["output"]["url"].split("/")[-2], "path": "a", "version": 1, "expires_at": None}
    same = {"shares": [link], "effect": None, "also": [], "outcome": "", "about": ""}
    assert [drive.inverse(shared), drive.inverse(unshared)] == [
        {"capability": "drive.unshare", "opened": True, **same},
        {"capability": "drive.share", "opened": False, **same},
    ]


def test_a_program_gives_the_password_by_http_basic(locked, visitor):
    asked = visitor.get(locked)
    assert (asked.status_code, asked.headers["www-authenticate"].split()[0]) == (401, "Basic")
    assert visitor.get(locked, auth=("", "wrong")).status_code == 401
    assert visitor.get(locked, headers={"Authorization": "Basic ?!a"}).status_code == 401
    assert set(race(MOST_GUESSES + 2, lambda _: visitor.get(locked, auth=("", PASSWORD)).text)) == {"inside"}
    for spelling in (PASSWORD.replace("é", "e\u0301"), PASSWORD.encode("latin-1")):
        assert visitor.get(locked, auth=("anyone", spelling)).text == "inside"
    assert visitor.get(locked, auth=("", "wrong")).status_code == 401


def test_the_cookie_of_one_share_opens_no_other(drive, locked, visitor):
    entered = visitor.post(locked, data={"password": PASSWORD})
    assert (entered.status_code, visitor.get(entered.headers["location"]).text) == (303, "inside")
    other = drive.do("share", path="a.txt", password=PASSWORD)["url"]
    assert visitor.get(other, headers={"Cookie": entered.headers["set-cookie"].split(";")[0]}).status_code == 401


def test_guesses_are_bounded_across_processes_and_spare_those_already_in(locked, visitor, gateway):
    visitor.post(locked, data={"password": PASSWORD})

    def guess(n):
        return gateway.http.get(locked.replace(gateway.url, gateway.urls[n % 2]), auth=("", f"guess {n}")).status_code

    answers = race(2 * MOST_GUESSES, guess)
    assert (answers.count(401), answers.count(429)) == (MOST_GUESSES - 1, MOST_GUESSES + 1)
    assert gateway.http.get(locked, auth=("", PASSWORD)).status_code == 429
    assert visitor.get(locked).text == "inside"
    gateway.sql("UPDATE password_guesses SET resets_at = now()")
    assert gateway.http.get(locked, auth=("", PASSWORD)).text == "inside"


def test_a_password_is_nowhere_in_the_clear(drive, visitor, gateway):
    drive.put({"needle-in-a-path": "inside"})
    url = drive.do("share", path="needle-in-a-path", password="needle-in-a-password")["url"]
    drive.fail("share", "not_found", path="missing", password="needle-in-a-password")
    assert visitor.post(url, data={"password": "needle-in-a-password"}).status_code == 303
    tables = gateway.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = gateway.sql(" UNION ALL ".join(f"SELECT t::text FROM {table} t" for (table,) in tables))
    everything = gateway.logs() + "".join(row for (row,) in rows)
    assert "needle-in-a-path" in everything
    assert "needle-in-a-password" not in everything
    assert b"needle-in-a-password".hex() not in everything


def test_a_person_gives_the_password_in_a_form_and_sees_the_page_without_its_scripts(drive, tenant, tmp_path):
    drive.put({"<i>plan.html": "<h1>Café</h1><script>document.querySelector('h1').remove()</script>"})
    url = drive.do("share", path="<i>plan.html", password=PASSWORD)["url"]
    drive.do("upload", files=[{"path": "a.png", "source": tenant.upload(media.image())["id"]}])
    picture = drive.do("share", path="a.png", password=PASSWORD)["url"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.chromium())
        page = browser.new_page(viewport={"width": 390, "height": 600})

        def enter(password):
            page.get_by_label("Password").fill(password)
            with page.expect_navigation():
                page.get_by_role("button").click()

        page.goto(url)
        enter("wrong")
        expect(page.locator("form")).to_contain_text("open <i>plan.html")
        expect(page.get_by_role("alert")).to_have_text("That password is wrong.")
        page.screenshot(path=tmp_path / "form.png")
        enter(PASSWORD)
        expect(page.locator("h1")).to_have_text("Café")
        page.goto(picture)
        enter(PASSWORD)
        assert page.evaluate("document.images[0].naturalWidth") == 64
