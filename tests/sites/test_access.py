"""Who gets to see a site, and what its host cannot reach."""

from tests.support.client import ok
from tests.support.sites import NAVIGATION, cookie_of, deploy, visit

SECRET = "sésame ouvre-toi"
PAGE = {"index.html": "<p>For members.", "404.html": "Also for members."}


def test_a_password_is_given_in_a_form_or_by_basic_and_can_be_changed_and_removed(gateway, tenant):
    site = deploy(tenant, PAGE, password=SECRET)
    url = site["url"]
    for refused in (visit(gateway, url), visit(gateway, url, "nothing"), visit(gateway, site["preview_url"])):
        assert (refused.status_code, "members" in refused.text) == (401, False)
    assert visit(gateway, url, auth=("", "wrong")).status_code == 401
    page = visit(gateway, url, auth=("anyone", SECRET))
    assert (page.text, page.headers["cache-control"]) == (PAGE["index.html"], "private, no-cache")

    assert "<form" in visit(gateway, url, headers=NAVIGATION).text
    cookie = cookie_of(visit(gateway, url, method="POST", data={"password": SECRET}))
    deploy(tenant, PAGE, password=None)
    tenant.succeed("page.configure", {"site": "launch", "spa": True})
    assert [visit(gateway, url, headers=sent, api=1).status_code for sent in (cookie, {})] == [200, 401]

    tenant.succeed("page.configure", {"site": "launch", "password": "a new one"})
    tenant.succeed("page.publish", {"site": "launch", "version": 1})
    assert visit(gateway, url, headers=cookie).status_code == 401
    assert visit(gateway, url, auth=("", "a new one")).status_code == 200
    tenant.succeed("page.configure", {"site": "launch", "password": None})
    assert visit(gateway, url).status_code == 200


def test_giving_the_same_password_again_signs_nobody_out(gateway, tenant):
    url = deploy(tenant, PAGE, password=SECRET)["url"]
    cookie = cookie_of(visit(gateway, url, method="POST", data={"password": SECRET}))
    deploy(tenant, PAGE, password=SECRET)
    tenant.succeed("page.configure", {"site": "launch", "password": SECRET})
    assert visit(gateway, url, headers=cookie).status_code == 200
    deploy(tenant, PAGE, password="another")
    assert visit(gateway, url, headers=cookie).status_code == 401


def test_no_job_event_or_log_holds_a_password(gateway, tenant):
    url = deploy(tenant, PAGE, password="first-secret")["url"]
    tenant.succeed("page.configure", {"site": "launch", "password": "second-secret"})
    assert tenant.finish("page.configure", {"site": "other", "password": "third-secret"})["status"] == "failed"
    assert visit(gateway, url, method="POST", data={"password": "second-secret"}).status_code == 303
    rows = [
        gateway.sql(f"SELECT row::text FROM {table} row WHERE tenant_id = $1", tenant.id)
        for table in ("jobs", "events", "sites", "site_versions")
    ]
    assert all(rows)
    written = str([row[0] for table in rows for row in table]) + gateway.logs()
    assert not [word for word in ("first", "second", "third") if f"{word}-secret" in written]
    assert "scrypt" not in str([tenant.all("/v1/jobs"), tenant.succeed("page.list", {})])


def test_only_the_tenants_own_jobs_pass_its_password(gateway, tenant):
    url = deploy(tenant, PAGE, password=SECRET)["url"]
    assert "For members" in tenant.succeed("web.read", {"url": url})["markdown"]
    assert "401" in gateway.tenant().finish("web.read", {"url": url})["error"]["detail"]


def test_a_sites_host_reaches_neither_the_api_nor_anyone_elses_files(gateway, tenant):
    other = gateway.tenant()
    theirs, their_file = deploy(other, {"theirs.txt": "theirs"}), other.upload(b"theirs")
    deploy(tenant, {"second.txt": "ours"}, site="second")
    url, key = deploy(tenant, {"index.html": "ours"})["url"], {"Authorization": f"Bearer {tenant.key}"}
    assert url != theirs["url"]

    link = their_file["url"].removeprefix(f"{gateway.url}/")
    for path in ("v1/usage", "healthz", "openapi.json", link, "theirs.txt", "second.txt", "../second/second.txt"):
        response = visit(gateway, url, path, headers=key | {"X-Forwarded-Host": theirs["url"].split("/")[2]})
        assert (response.status_code, response.headers["content-type"]) == (404, "text/html; charset=utf-8")
    call = visit(gateway, url, "v1/run/page.delete", method="POST", headers=key, json={"input": {"site": "launch"}})
    assert (call.status_code, call.headers["allow"]) == (405, "GET, HEAD")
    assert "access-control-allow-origin" not in visit(gateway, theirs["url"], "theirs.txt").headers

    for capability, given in [("page.versions", {}), ("page.publish", {"version": 1}), ("page.delete", {})]:
        assert other.finish(capability, {"site": "second", **given})["error"]["code"] == "not_found"
    assert [site["url"] for site in other.succeed("page.list", {})["sites"]] == [theirs["url"]]


def test_sites_stop_while_their_tenant_is_suspended_and_go_when_it_is_erased(gateway, tenant):
    site = deploy(tenant, PAGE)

    def statuses():
        return [visit(gateway, site[address], api=1).status_code for address in ("url", "preview_url")]

    gateway.change(tenant, suspended=True)
    assert statuses() == [403, 403]
    gateway.change(tenant, suspended=False)
    assert statuses() == [200, 200]
    ok(gateway.admin.delete(f"/v1/admin/tenants/{tenant.id}"), 204)
    assert (statuses(), gateway.objects(tenant)) == ([404, 404], [])


def test_sites_keep_serving_while_redis_is_stopped(launch):
    gateway = launch(spare=True, workers=0)
    tenant = gateway.tenant()
    open_site, locked = deploy(tenant, PAGE), deploy(tenant, PAGE, site="locked", password=SECRET)
    next(service for service in gateway.services.services if service.name == "Valkey").stop()
    assert tenant.run("page.list", {}).status_code == 503
    assert visit(gateway, open_site["url"]).text == PAGE["index.html"]
    assert [visit(gateway, locked["url"], auth=("", guess)).status_code for guess in ("wrong", SECRET)] == [401, 200]
