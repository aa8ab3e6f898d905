"""What old versions cost, and when they go."""

from datetime import UTC, datetime

from tests.support.client import ok
from tests.support.sites import deploy, visit
from tests.support.waiting import eventually


def used(tenant):
    return tenant.usage()["storage"]["used"]


def kept(tenant, site="launch"):
    return {each["version"]: each["expires_at"] for each in tenant.succeed("page.versions", {"site": site})["versions"]}


def let_the_days_pass(gateway, tenant):
    gateway.sql("UPDATE site_versions SET expires_at = expires_at - interval '30 days' WHERE tenant_id = $1", tenant.id)


def test_the_live_version_and_the_ten_newest_stay_and_an_unchanged_file_counts_once(gateway, tenant):
    for number in range(1, 14):
        url = deploy(tenant, {"index.html": f"{number:03}", "same.js": "x" * 1000})["url"]
    assert used(tenant) == 1000 + 13 * 3
    tenant.succeed("page.publish", {"site": "launch", "version": 2})
    expiring = {number: datetime.fromisoformat(moment) for number, moment in kept(tenant).items() if moment}
    assert {number: (moment - datetime.now(UTC)).days for number, moment in expiring.items()} == {1: 29, 3: 29}

    let_the_days_pass(gateway, tenant)
    eventually(lambda: used(tenant) == 1000 + 11 * 3)
    assert sorted(kept(tenant)) == [2, *range(4, 14)]
    assert (visit(gateway, url).text, len(visit(gateway, url, "same.js").text)) == ("002", 1000)
    assert "expired" in tenant.finish("page.publish", {"site": "launch", "version": 1})["error"]["detail"]


def test_a_deleted_site_keeps_its_files_until_its_days_are_over(gateway, tenant):
    deploy(tenant, {"index.html": "twice", "copy/index.html": "twice"})
    tenant.succeed("page.delete", {"site": "launch"})
    assert used(tenant) == len("twice")
    let_the_days_pass(gateway, tenant)
    eventually(lambda: not gateway.objects(tenant))
    assert (used(tenant), gateway.sql("SELECT FROM sites WHERE tenant_id = $1", tenant.id)) == (0, [])


def test_a_purge_drops_history_and_spares_what_is_live_or_waiting(gateway, tenant):
    neighbour = gateway.tenant()
    for text in ("a", "bb"):
        deploy(neighbour, {"index.html": text})
        url = deploy(tenant, {"index.html": text})["url"]
    deploy(tenant, {"index.html": "draft"}, publish=False)
    deploy(tenant, {"index.html": "offline"}, site="offline")
    tenant.succeed("page.unpublish", {"site": "offline"})
    deploy(tenant, {"index.html": "gone"}, site="gone")
    deletion = tenant.finish("page.delete", {"site": "gone"})

    assert ok(tenant.owner.post("/v1/storage/purge")) == {"freed_bytes": len("a") + len("gone")}
    assert (sorted(kept(tenant)), sorted(kept(tenant, "offline")), sorted(kept(neighbour))) == ([2, 3], [1], [1, 2])
    assert (visit(gateway, url).text, tenant.job(deletion)["undoable"]) == ("bb", False)


def test_an_offline_site_keeps_the_version_that_was_live_last(gateway, tenant):
    for number in range(1, 13):
        url = deploy(tenant, {"index.html": f"{number}"}, publish=number <= 2)["url"]
    tenant.succeed("page.publish", {"site": "launch", "version": 1})
    tenant.succeed("page.unpublish", {"site": "launch"})
    assert [number for number, expires_at in kept(tenant).items() if expires_at] == [2]
    ok(tenant.owner.post("/v1/storage/purge"))
    assert sorted(kept(tenant)) == [1, 12]
    tenant.succeed("page.publish", {"site": "launch", "version": 1})
    assert visit(gateway, url).text == "1"


def test_long_lists_come_in_pages(gateway, tenant):
    deploy(tenant, {"index.html": ""})
    gateway.sql(
        """WITH more_sites AS (
               INSERT INTO sites SELECT tenant_id, 'site_' || lpad(n::text, 30, '0'), name || n, label || n, NULL, 1,
                   spa, NULL, deleted, created_at, updated_at
               FROM sites, generate_series(2, 120) n WHERE tenant_id = $1)
           INSERT INTO site_versions SELECT tenant_id, site_id, n, preview_label || n, files, size, spa, NULL, job_id,
               created_at
           FROM site_versions, generate_series(2, 120) n WHERE tenant_id = $1""",
        tenant.id,
    )
    for capability, given, items, key in [
        ("page.list", {}, "sites", "site"),
        ("page.versions", {"site": "launch"}, "versions", "version"),
    ]:
        first = tenant.succeed(capability, given)
        rest = tenant.succeed(capability, given | {"cursor": first["next_cursor"]})
        assert (len(first[items]), len(rest[items]), rest["next_cursor"]) == (100, 20, None)
        assert len({item[key] for item in first[items] + rest[items]}) == 120
