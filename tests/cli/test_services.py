import os
import signal

import httpx

from capgate.embedded.home import free_port
from tests.cli.commands import Foreground, Local, answers, capgate, complaint, wait_until_gone
from tests.support.client import Client, Tenant, ok
from tests.support.gateway import CAPGATE

WITH_UMASK_077 = ("/bin/sh", "-c", 'umask 077; exec "$@"', "sh", *CAPGATE)


def test_the_production_processes_run_from_the_env_file_alone(tmp_path):
    with Local(tmp_path, "services", program=WITH_UMASK_077) as services, httpx.Client(trust_env=False) as http:
        env, port = services.env, free_port()
        url = f"http://127.0.0.1:{port}"
        assert (services.home / "env").stat().st_mode & 0o777 == 0o600
        assert "has no tables. Run `capgate migrate`" in complaint("serve", "--port", port, environment=env)
        assert "has no tables. Run `capgate migrate`" in complaint("worker", environment=env)
        assert capgate("migrate", environment=env).returncode == 0

        with (
            Foreground(tmp_path, "serve", "--port", port, environment=env) as api,
            Foreground(tmp_path, "worker", environment=env) as worker,
        ):
            api.wait_for(lambda: answers(f"{url}/readyz"))
            worker.wait_for(lambda: "worker started" in worker.output)
            created = ok(Client(http, url, env["CAPGATE_ADMIN_TOKEN"]).post("/v1/admin/tenants", {"name": "acme"}), 201)
            assert Tenant(http, url, created).upload(b"hello")["size"] == 5
        assert (api.wait_for_exit(), worker.wait_for_exit()) == (0, 0)

        children = services.descendants()
        os.kill(services.pid, signal.SIGTERM)
        assert services.wait_for_exit() == 0
        wait_until_gone(children)


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (cache := tmp_path / "file").touch()
    said = complaint("services", "--home", tmp_path / "home", environment={"CAPGATE_CACHE_DIR": str(cache)})
    assert f"Cannot write to {cache}" in said
