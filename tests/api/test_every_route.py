"""Walks the application's own route table, so a new route is held to these rules without being named here."""

import re
from typing import NamedTuple

import pytest
from fastapi.routing import iter_route_contexts

from capgate.api.app import app_for
from capgate.infra.ids import new_id
from capgate.infra.settings import Settings
from tests.support import media
from tests.support.client import ok, refusal

PUBLIC = {
    "/",
    "/healthz",
    "/readyz",
    "/openapi.json",
    "/SKILL.md",
    "/llms.txt",
    "/uploads/{tenant_id}/{artifact_id}",
    "/docs",
    "/docs/{asset}",
    "/files/{tenant_id}/{artifact_id}/{name}",
    "/shares/{share_id}/{name}",
    "/sandbox/pages/{slug}",
}
DECISIONS = {"POST /v1/jobs/{job_id}/approve", "POST /v1/jobs/{job_id}/deny"}
OWNER_ONLY = DECISIONS | {
    "POST /v1/keys/rotate",
    "POST /v1/storage/purge",
    "POST /v1/webhook-secret/rotate",
    "PUT /v1/policy",
    "GET /v1/audit",
    "GET /v1/audit/export",
    "POST /v1/servers",
    "GET /v1/servers",
    "GET /v1/servers/{name}",
    "POST /v1/servers/{name}/refresh",
    "DELETE /v1/servers/{name}",
}
# Parameters that name something which is no tenant's own. All others come from the `belongings` fixture.
COMMON = {
    "/v1/run/{capability}": {"capability": "web.search"},
    "/v1/quote/{capability}": {"capability": "web.search"},
    "/v1/capabilities/{name}": {"name": "web.search"},
}


class Route(NamedTuple):
    method: str
    path: str

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def is_admins(self):
        return self.path.startswith("/v1/admin/") or self.path == "/metrics"

    @property
    def takes_a_tenants_id(self):
        return "{" in self.path and self.path not in COMMON and not self.is_admins

    def call(self, client, ids):
        values = COMMON.get(self.path, ids)
        unknown = set(re.findall(r"{(\w+)", self.path)) - values.keys()
        assert not unknown, f"{self} takes {unknown}: add it to the `belongings` fixture, or to COMMON"
        body = {} if self.method in ("POST", "PUT", "PATCH") else None
        return client.request(self.method, self.path.format_map(values), json=body)

    def expect(self, client, ids, status, code):
        answer = self.call(client, ids)
        assert answer.status_code == status, f"{self}: {answer.text}"
        if self.method != "HEAD":
            refusal(answer, status, code)


# The console's pages take a cookie, not a key. tests/console walks them.
EVERY_ROUTE = list(iter_route_contexts(app_for(Settings.model_construct(sandbox=True)).routes))
TABLE = [each for each in EVERY_ROUTE if not each.path.startswith("/console")]
GUARDED = [Route(method, each.path) for each in TABLE if each.path not in PUBLIC for method in sorted(each.methods)]


@pytest.fixture
def ids(tenant, belongings, server):
    return belongings(tenant) | {"name": server.mount(tenant, [], name="srv_wiki")["name"]}


def test_the_named_exceptions_are_real_routes_and_hidden_routes_are_walked():
    assert PUBLIC | COMMON.keys() <= {each.path for each in TABLE}
    assert OWNER_ONLY | {"HEAD /v1/artifacts/{artifact_id}/content"} <= set(map(str, GUARDED))


def test_a_route_with_a_new_parameter_fails_the_walk():
    with pytest.raises(AssertionError, match="site_id"):
        Route("GET", "/v1/sites/{site_id}").call(None, {"job_id": "job_1"})


def test_no_key_or_an_unknown_one_is_401(gateway, ids):
    for route in GUARDED:
        for client in (gateway.anonymous, gateway.client("cg_api_" + "0" * 48)):
            route.expect(client, ids, 401, "unauthorized")


def test_the_wrong_kind_of_key_is_403(gateway, tenant, ids):
    for route in GUARDED:
        wrong = [tenant, tenant.owner] if route.is_admins else [gateway.admin]
        for client in [*wrong, tenant] if str(route) in OWNER_ONLY else wrong:
            route.expect(client, ids, 403, "forbidden")


def test_a_suspended_tenant_is_403(gateway, tenant, ids):
    gateway.change(tenant, suspended=True)
    for route in GUARDED:
        if not route.is_admins:
            route.expect(tenant.owner, ids, 403, "tenant_suspended")


def test_another_tenants_id_is_404_just_as_one_that_never_was(gateway, tenant, ids):
    stranger = gateway.tenant().owner
    made_up = {name: new_id(value.partition("_")[0]) for name, value in ids.items()}
    routes = [route for route in GUARDED if route.takes_a_tenants_id]
    for route in routes:
        route.expect(stranger, ids, 404, "not_found")
        route.expect(stranger, made_up, 404, "not_found")
    # The same requests work for the holder, so it was the key that made them 404.
    for route in sorted(routes, key=lambda route: route.method == "DELETE"):
        if str(route) in DECISIONS:  # the job is found, and has ended
            route.expect(tenant.owner, ids, 409, "conflict")
        else:
            assert route.call(tenant.owner if str(route) in OWNER_ONLY else tenant, ids).is_success, route


def test_no_list_shows_another_tenants_things(gateway, ids):
    stranger = gateway.tenant().owner
    for route in GUARDED:
        if route.method == "GET" and "{" not in route.path and not route.is_admins:
            answer = route.call(stranger, {})
            assert answer.is_success, route
            assert not [each for each in ids.values() if each in answer.text], route


def test_another_tenants_id_inside_an_input_is_404(gateway, tenant):
    body = {"input": {"prompt": "waves", "first_frame": tenant.upload(media.image())["id"]}}
    for verb in ("run", "quote"):
        refusal(gateway.tenant().post(f"/v1/{verb}/video.generate", body), 404, "not_found")
    ok(tenant.post("/v1/quote/video.generate", body))
