"""The admin's views see every tenant, so these tests share a gateway that no others use."""

from types import SimpleNamespace

import pytest

from capgate.infra import clock
from tests.support.client import ok, refusal
from tests.support.gateway import Gateway
from tests.support.vendors import fal
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def world(services, vendors, tmp_path_factory):
    with Gateway(services, tmp_path_factory.mktemp("gateway"), vendors.config()) as gateway:
        spender = gateway.tenant(monthly_credits=25)
        searcher = gateway.tenant(quotas=[{"capability": "web.*", "calls": 2, "period": "month"}])
        hoarder = gateway.tenant(storage_bytes=10)
        idler = gateway.tenant(monthly_credits=0, storage_bytes=None)
        script = vendors.script().next("fal", "submit", fal.CONTENT_POLICY, fal.CRASHED)
        ends = [spender.finish("image.generate", {"prompt": script.prompt}) for _ in range(2)]
        assert [(job["status"], job["model"]) for job in ends] == [
            ("failed", "fal-image"),
            ("succeeded", "openai-image"),
        ]
        for _ in range(2):
            searcher.succeed("web.search", {"query": "foxes"})
        hoarder.upload(b"012345678")
        gateway.sql("INSERT INTO daily_usage VALUES ($1, '2020-02-29', 'web.search', 'search', 7, 7)", searcher.id)
        yield SimpleNamespace(admin=gateway.admin, spender=spender, searcher=searcher, hoarder=hoarder, idler=idler)


def test_the_dashboard_shows_each_tenant_what_it_sees_itself_newest_first(world):
    tenants = (world.idler, world.hoarder, world.searcher, world.spender)
    assert world.admin.all("/v1/admin/quotas") == [tenant.usage() for tenant in tenants]
    assert world.searcher.usage()["tenant"] == {"id": world.searcher.id, "name": world.searcher.name}
    assert world.searcher.usage()["quotas"][0]["used"] == 2


@pytest.mark.parametrize("limit", [1, 2, 200])
@pytest.mark.parametrize(
    ("above", "kept"),
    [(0.8, ["hoarder", "searcher", "spender"]), (0.81, ["hoarder", "searcher"]), (1, ["searcher"]), (1.1, [])],
)
def test_above_keeps_those_near_any_limit_page_after_page(world, above, kept, limit):
    found = world.admin.all("/v1/admin/quotas", above=above, limit=limit)
    assert [usage["tenant"]["id"] for usage in found] == [getattr(world, name).id for name in kept]


def report(world, **query):
    return [(row["name"], row["calls"], row["credits"]) for row in world.admin.all("/v1/admin/usage", **query)]


@pytest.mark.parametrize("limit", [1, 200])
def test_the_report_adds_up_by_each_dimension(world, limit):
    assert report(world, limit=limit) == [(str(clock.now().date()), 3, 22), ("2020-02-29", 7, 7)]
    assert report(world, limit=limit, by="tenant") == [(world.searcher.name, 9, 9), (world.spender.name, 1, 20)]
    assert report(world, limit=limit, by="capability") == [("web.search", 9, 9), ("image.generate", 1, 20)]
    assert report(world, limit=limit, by="model") == [("search", 9, 9), ("openai-image", 1, 20)]


def test_since_and_until_include_their_days_in_utc(world):
    assert report(world, since="2020-02-29", until="2020-02-29") == [("2020-02-29", 7, 7)]
    assert report(world, until="2020-03-01T01:00:00+02:00") == [("2020-02-29", 7, 7)]
    assert report(world, until="2020-02-29T01:00:00+02:00") == []
    assert report(world, since="2020-03-01", by="model") == [("search", 2, 2), ("openai-image", 1, 20)]


@pytest.mark.parametrize(
    "query", [{"since": "yesterday"}, {"since": "0"}, {"since": "2020-03-02", "until": "2020-03-01"}]
)
def test_a_span_that_makes_no_sense_is_refused_and_not_reported_as_empty(world, query):
    refusal(world.admin.get("/v1/admin/usage", params=query), 422, "invalid_input")


def test_admission_and_reports_read_no_ended_jobs(launch):
    gateway = launch(workers=0)
    tenant = gateway.tenant(quotas=[{"capability": "*", "calls": 100, "period": "month"}])
    tenant.succeed("web.search", {"query": "foxes"})
    gateway.sql("""
        INSERT INTO jobs SELECT copy.* FROM jobs, generate_series(1, 10000) AS n,
        LATERAL jsonb_populate_record(jobs, jsonb_build_object('id', 'job_' || lpad(n::text, 30, '0'))) AS copy
    """)
    gateway.sql("ANALYZE jobs")

    for number in range(8):  # Postgres changes to a generic plan after five
        tenant.start("image.generate", {"prompt": "a fox"}, headers={"Idempotency-Key": str(number)})
        tenant.usage()
        ok(tenant.get("/v1/jobs?limit=5"))
        for path in ("/v1/admin/quotas", "/v1/admin/usage?by=tenant", "/metrics"):
            assert gateway.admin.get(path).status_code == 200

    gateway.apis[0].kill()  # a connection hands in its statistics as it ends
    others = """
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
    """
    eventually(lambda: not gateway.sql(others))
    ((written, read),) = gateway.sql("""
        SELECT n_tup_ins, seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'jobs')
        FROM pg_stat_user_tables WHERE relname = 'jobs'
    """)
    assert written == 10_009
    assert 0 < read < 2000
